/* The data's shape is described in web/viewer/data.js. */
#include <string.h>

#include "base/clock.h"
#include "base/hash.h"
#include "base/order.h"
#include "format/diff.h"
#include "format/escape.h"
#include "format/gzip.h"
#include "format/html.h"
#include "format/source_text.h"
#include "format/spelling.h"
#include "format/viewer_samples.h"

/* Lines of source text around each line that was sampled, and at most back to its function's first.
 */
#define LINES_AROUND 5
#define LINES_BACK 200
#define MAX_LINE_CHARACTERS 400

typedef struct {
	GString *out;
	const Report *report;
	const MeasureChoice *choice;
	const SiteTree *tree;
	GByteArray *packed;
	GString *strings;
	GHashTable *string_indices; /* of copies; each plus 1 */
} ViewerWriter;

/* Ends a list or object whose last item was followed by a comma. */
static void end_with(GString *out, const char *closing)
{
	if (out->str[out->len - 1] == ',')
		g_string_truncate(out, out->len - 1);
	g_string_append(out, closing);
}

static void append_number(GString *out, const char *before, gint64 value)
{
	char digits[24];

	g_snprintf(digits, sizeof(digits), "%" G_GINT64_FORMAT ",", value);
	g_string_append(g_string_append(out, before), digits);
}

static void append_text(GString *out, const char *before, const char *text)
{
	g_string_append(out, before);
	escape_json(out, text ?: "");
	g_string_append_c(out, ',');
}

static void append_string_index(ViewerWriter *writer, const char *text)
{
	guint index = GPOINTER_TO_UINT(g_hash_table_lookup(writer->string_indices, text));

	if (!index) {
		index = g_hash_table_size(writer->string_indices) + 1;
		g_hash_table_insert(writer->string_indices, g_strdup(text),
				    GUINT_TO_POINTER(index));
		append_text(writer->strings, "", text);
	}
	append_number(writer->out, "", index - 1);
}

static void append_kinds(GString *out)
{
	g_string_append(out, "\"kinds\":[");
	for (guint kind = 0; kind <= KIND_PROCESS; kind++) {
		const Language *language = language_of(kind);

		append_text(out, "{\"name\":", language->name);
		append_text(out, "\"label\":", language->label);
		append_number(out, "\"hue\":", language->hue);
		append_number(out, "\"saturation\":", language->saturation);
		end_with(out, "},");
	}
	end_with(out, "],");
}

static void append_code(ViewerWriter *writer)
{
	const CallTree *calls = writer->tree->calls;

	g_string_append(writer->out, "\"functions\":[");
	for (guint32 i = 0; i < calls->function_count; i++) {
		const TreeFunction *function = &calls->functions[i];
		g_autofree char *where =
			function->kind == KIND_PROCESS ? g_strdup("") : spelling_of_place(function);

		append_string_index(writer, function->name);
		append_string_index(writer, function->place);
		append_string_index(writer, where);
		append_number(writer->out, "", function->kind);
		append_number(writer->out, "", function->start_line);
	}
	end_with(writer->out, "],\"sites\":[");
	for (guint32 i = 0; i < writer->tree->sites.length; i++) {
		const CodeSite *site = site_tree_site(writer->tree, i);

		append_number(writer->out, "", site->function);
		append_string_index(writer, site->file);
		append_number(writer->out, "", site->line);
		append_number(writer->out, "", site->flags);
	}
	end_with(writer->out, "],");
}

/* What the page needs to compare a measure as format/diff.c does. */
static void append_measure_comparison(ViewerWriter *writer, const GArray *measures,
				      const Measure *measure)
{
	const Measure *counts = diff_sample_counts(measures, measure);
	const Measure *own = measures_like(writer->choice->measures, measure);
	Report by_time = *writer->report;
	char digits[G_ASCII_DTOSTR_BUF_SIZE];

	by_time.normalize = NORMALIZE_TIME;
	if (counts)
		append_text(writer->out, "\"samples\":", counts->type);
	if (own && own != measure)
		g_string_append_printf(
			writer->out, "\"timeScale\":%s,",
			g_ascii_dtostr(digits, sizeof(digits), diff_scale(&by_time, own, measure)));
}

static void append_measure(ViewerWriter *writer, const GArray *measures, const Measure *measure)
{
	GString *out = writer->out;
	static const char *const roles[] = {"count", "weight", "counter"};
	const Measure *instructions, *cycles;

	append_text(out, "{\"type\":", measure->type);
	append_text(out, "\"name\":", measure->name);
	append_text(out, "\"unit\":", measure->unit);
	append_text(out, "\"role\":", roles[measure->role]);
	if (measures_for_ipc(measures, measure->event, &instructions, &cycles)) {
		append_text(out, "\"instructions\":", instructions->type);
		append_text(out, "\"cycles\":", cycles->type);
	}
	if (writer->report->base)
		append_measure_comparison(writer, measures, measure);
	end_with(out, "},");
}

static void append_labels(ViewerWriter *writer, const Profile *profile, LabelsId id)
{
	guint length;
	const Label *labels = profile_labels(profile, id, &length);

	for (guint i = 0; i < length; i++) {
		append_string_index(writer, profile_string(profile, labels[i].key));
		append_string_index(writer, profile_string(profile, labels[i].value));
	}
}

static void append_origins(ViewerWriter *writer, const Profile *profile, const Interner *origins)
{
	g_string_append(writer->out, "\"origins\":[");
	for (guint32 i = 0; i < origins->length; i++) {
		const SampleOrigin *origin = interner_at(origins, i);

		append_number(writer->out, "[", origin->pid);
		append_number(writer->out, "", origin->tid);
		append_labels(writer, profile, origin->labels);
		append_labels(writer, profile, origin->attributes);
		end_with(writer->out, "],");
	}
	end_with(writer->out, "],");
}

static void append_side(ViewerWriter *writer, const Profile *profile, const GArray *measures,
			gboolean with_times)
{
	GString *out = writer->out;
	ProfileSpan span = profile_span(profile);
	Interner origins;

	interner_init(&origins, sizeof(SampleOrigin), sizeof(SampleOrigin));
	append_number(out, "{\"start\":", span.start / MICROSECOND);
	append_number(out, "\"duration\":", MAX(span.duration, 0));
	g_string_append(out, "\"events\":[");
	for (guint32 i = 0; i < profile_event_count(profile); i++) {
		const Event *event = profile_event(profile, i);
		gboolean is_timed = with_times && !event->is_gauge;

		append_text(out, "{\"name\":", event->name);
		append_number(out, "\"timed\":", is_timed);
		g_string_append(out, "\"measures\":[");
		for (guint k = 0; k < measures->len; k++)
			if (measures_at(measures, k)->event == i)
				append_measure(writer, measures, measures_at(measures, k));
		end_with(out, "]},");
		viewer_pack_event(writer->packed, writer->tree, profile, i, measures, is_timed,
				  &origins);
	}
	end_with(out, "],");
	append_origins(writer, profile, &origins);
	end_with(out, "},");
	interner_clear(&origins);
}

static int compare_sites(const void *a, const void *b)
{
	const CodeSite *left = a, *right = b;

	return strcmp(left->file, right->file) ?: ORDER((guint)left->line, (guint)right->line);
}

/* `sites` are one file's, in order of line. */
static void append_source(ViewerWriter *writer, char **lines, const CodeSite *sites, guint count)
{
	guint length = g_strv_length(lines);
	g_autofree guint8 *is_wanted = g_malloc0(length + 1);

	/* Then it is not the file that ran. */
	if (sites[count - 1].line > length)
		return;
	for (const CodeSite *site = sites; site < sites + count; site++) {
		guint line = site->line;
		guint start = writer->tree->calls->functions[site->function].start_line;
		guint first = start && line - start <= LINES_BACK
				      ? start
				      : MAX(line, LINES_AROUND + 1) - LINES_AROUND;

		memset(is_wanted + first, 1, MIN(line + LINES_AROUND, length) + 1 - first);
	}
	append_text(writer->out, "[", sites->file);
	g_string_append_c(writer->out, '{');
	for (guint line = 1; line <= length; line++) {
		if (!is_wanted[line])
			continue;

		const char *text = lines[line - 1];
		g_autofree char *start = g_utf8_substring(
			text, 0, MIN(g_utf8_strlen(text, -1), MAX_LINE_CHARACTERS));

		g_string_append_printf(writer->out, "\"%u\":", line);
		append_text(writer->out, "", start);
	}
	end_with(writer->out, "}],");
}

static void append_sources(ViewerWriter *writer, SourceText *sources)
{
	g_autoptr(GArray) list = g_array_new(FALSE, FALSE, sizeof(CodeSite));

	for (guint32 i = 0; sources && i < writer->tree->sites.length; i++)
		if (site_tree_site(writer->tree, i)->line)
			g_array_append_vals(list, site_tree_site(writer->tree, i), 1);
	g_array_sort(list, compare_sites);
	g_string_append(writer->out, "\"sources\":[");
	for (guint first = 0, end = 0; first < list->len; first = end) {
		const CodeSite *sites = (const CodeSite *)list->data;
		g_auto(GStrv) lines = source_text_read(sources, sites[first].file);

		while (end < list->len && g_str_equal(sites[end].file, sites[first].file))
			end++;
		if (lines)
			append_source(writer, lines, sites + first, end - first);
	}
	end_with(writer->out, "],");
}

static void append_comparison(GString *out, const Report *report)
{
	static const char *const names[] = {
		[NORMALIZE_NONE] = "none", [NORMALIZE_TIME] = "time", [NORMALIZE_TOTAL] = "total"};
	Report way = *report;

	append_text(out, "\"comparison\":{\"usual\":", names[diff_normalize(report)]);
	append_number(out, "\"deviations\":", DIFF_NOISE_DEVIATIONS);
	g_string_append(out, "\"ways\":[");
	for (way.normalize = NORMALIZE_NONE; way.normalize < G_N_ELEMENTS(names); way.normalize++) {
		g_autofree char *text = diff_describe(&way);

		if (diff_normalize(&way) != way.normalize)
			continue;
		append_text(out, "{\"name\":", names[way.normalize]);
		append_text(out, "\"text\":", text);
		end_with(out, "},");
	}
	end_with(out, "]},");
}

static void append_packed(GString *out, const GByteArray *packed)
{
	g_autoptr(GBytes) plain = g_bytes_new_static(packed->data, packed->len);
	g_autoptr(GBytes) small = gzip_compress(plain);
	g_autofree char *text =
		g_base64_encode(g_bytes_get_data(small, NULL), g_bytes_get_size(small));

	g_string_append(g_string_append(g_string_append(out, "\"packed\":\""), text), "\"");
}

void html_append_data(GString *out, const Report *report)
{
	g_auto(MeasureChoice) choice = measure_choice(report);
	g_autoptr(SiteTree) tree = site_tree_new(report);
	g_autoptr(GByteArray) packed = g_byte_array_new();
	g_autoptr(GString) strings = g_string_new("\"strings\":[");
	g_autoptr(GHashTable) indices = g_hash_table_new_full(hash_text, g_str_equal, g_free, NULL);
	ViewerWriter writer = {out, report, &choice, tree, packed, strings, indices};

	append_text(out, "{\"title\":", report->title);
	append_text(out, "\"shown\":", choice.shown ? choice.shown->type : NULL);
	append_text(out, "\"by\":", report->by);
	g_string_append(out, "\"comments\":[");
	for (const char *const *comment = profile_comments(report->profile); *comment; comment++)
		append_text(out, "", *comment);
	end_with(out, "],");
	if (report->base)
		append_comparison(out, report);
	append_kinds(out);
	append_code(&writer);
	append_sources(&writer, report->sources);
	viewer_pack_tree(packed, tree);
	g_string_append(out, "\"sides\":[");
	append_side(&writer, report->profile, choice.measures,
		    !report->base && profile_mode(report->profile) == PROFILE_TIMED);
	if (report->base)
		append_side(&writer, report->base, choice.base_measures, FALSE);
	end_with(out, "],");
	end_with(strings, "],");
	g_string_append_len(out, strings->str, (gssize)strings->len);
	append_packed(out, packed);
	g_string_append_c(out, '}');
}

GBytes *html_viewer_data(const Report *report)
{
	GString *out = g_string_new(NULL);

	html_append_data(out, report);
	return g_string_free_to_bytes(out);
}
