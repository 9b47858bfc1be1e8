#include "format/html.h"

#include "base/clock.h"
#include "base/interner.h"
#include "format/call_tree.h"
#include "format/escape.h"
#include "web/assets.h"

/* The data's shape is described in web/viewer/model.js. */

/* Ends a list or object whose last item was followed by a comma. */
static void end_with(GString *out, const char *closing)
{
	if (out->str[out->len - 1] == ',')
		g_string_truncate(out, out->len - 1);
	g_string_append(out, closing);
}

/* There can be millions, and printf would take most of the time. */
static void append_number(GString *out, gint64 value)
{
	char digits[24], *end = digits + sizeof(digits), *at = end;
	gint64 rest = ABS(value);

	*--at = ',';
	do
		*--at = (char)('0' + rest % 10);
	while (rest /= 10);
	if (value < 0)
		*--at = '-';
	while (at < end)
		g_string_append_c(out, *at++);
}

static void append_text(GString *out, const char *before, const char *text)
{
	g_string_append(out, before);
	escape_json(out, text);
	g_string_append_c(out, ',');
}

typedef struct {
	GString *json;
	Interner seen; /* pointers: a profile keeps each string once */
} Strings;

static void append_string_index(GString *out, Strings *strings, const char *text)
{
	guint32 before = strings->seen.length, index = interner_add(&strings->seen, &text);

	if (index == before)
		append_text(strings->json, "", text);
	append_number(out, index);
}

static void append_sites(GString *out, const CallTree *tree, Strings *strings, GArray *frames)
{
	g_string_append(out, "\"sites\":[");
	for (guint i = 0; i < frames->len; i++) {
		const Frame *frame =
			profile_frame(tree->profile, g_array_index(frames, FrameId, i));

		append_string_index(out, strings, profile_string(tree->profile, frame->file));
		append_number(out, frame->line);
		append_number(out, frame->flags);
	}
	end_with(out, "],");
}

static void append_tree(GString *out, const CallTree *tree)
{
	g_autoptr(GString) json = g_string_new("\"strings\":[");
	g_autoptr(GArray) frames = g_array_new(FALSE, TRUE, sizeof(FrameId));
	g_autofree guint32 *site_of = g_new0(guint32, profile_frame_count(tree->profile));
	Strings strings = {.json = json};

	interner_init(&strings.seen, sizeof(char *), sizeof(char *));
	g_array_set_size(frames, 1);
	g_string_append(out, "\"functions\":[");
	for (guint32 i = 0; i < tree->function_count; i++) {
		append_string_index(out, &strings, tree->functions[i].name);
		append_string_index(out, &strings, tree->functions[i].place);
		append_number(out, tree->functions[i].kind);
	}
	end_with(out, "],\"nodes\":[");
	for (guint32 i = 0; i < tree->node_count; i++) {
		const TreeNode *node = &tree->nodes[i];
		const Frame *frame = profile_frame(tree->profile, node->site);

		if (!site_of[node->site] && (frame->file || frame->flags)) {
			site_of[node->site] = frames->len;
			g_array_append_val(frames, node->site);
		}
		append_number(out, i - node->parent);
		append_number(out, node->function);
		append_number(out, site_of[node->site]);
	}
	end_with(out, "],");
	append_sites(out, tree, &strings, frames);
	end_with(json, "],");
	g_string_append_len(out, json->str, (gssize)json->len);
	interner_clear(&strings.seen);
}

static void append_measure(GString *out, const CallTree *tree, const GArray *measures,
			   const Measure *measure)
{
	static const char *const roles[] = {"count", "weight", "counter"};
	g_autofree gint64 *self = call_tree_self(tree, measure);
	const Measure *instructions, *cycles;

	append_text(out, "{\"type\":", measure->type);
	append_text(out, "\"name\":", measure->name);
	append_text(out, "\"unit\":", measure->unit);
	append_text(out, "\"role\":", roles[measure->role]);
	g_string_append_printf(out, "\"event\":%u,", measure->event);
	if (measures_for_ipc(measures, measure->event, &instructions, &cycles)) {
		append_text(out, "\"instructions\":", instructions->type);
		append_text(out, "\"cycles\":", cycles->type);
	}
	g_string_append(out, "\"self\":[");
	for (guint32 i = 0, last = 0; i < tree->node_count; i++) {
		if (self[i]) {
			append_number(out, i - last);
			append_number(out, self[i]);
			last = i;
		}
	}
	end_with(out, "]},");
}

static void append_kinds(GString *out)
{
	g_string_append(out, "\"kinds\":[");
	for (guint kind = 0; kind <= KIND_PROCESS; kind++) {
		const Language *language = language_of(kind);

		append_text(out, "{\"name\":", language->name);
		append_text(out, "\"label\":", language->label);
		g_string_append_printf(out, "\"hue\":%u,\"saturation\":%u},", language->hue,
				       language->saturation);
	}
	end_with(out, "],");
}

static void append_data(GString *out, const Report *report)
{
	g_auto(MeasureChoice) choice = measure_choice(report);
	g_autoptr(CallTree) tree =
		call_tree_new(&(Report){.profile = report->profile}, MERGE_FUNCTIONS);
	ProfileSpan span = profile_span(report->profile);

	append_text(out, "{\"title\":", report->title ? report->title : "");
	append_text(out, "\"shown\":", choice.shown ? choice.shown->type : "");
	g_string_append(out, "\"start\":");
	append_number(out, span.start / MILLISECOND);
	g_string_append(out, "\"duration\":");
	append_number(out, MAX(span.duration, 0));
	g_string_append(out, "\"comments\":[");
	for (const char *const *comment = profile_comments(report->profile); *comment; comment++)
		append_text(out, "", *comment);
	end_with(out, "],");
	append_kinds(out);
	append_tree(out, tree);
	g_string_append(out, "\"measures\":[");
	for (guint i = 0; i < choice.measures->len; i++)
		append_measure(out, tree, choice.measures, measures_at(choice.measures, i));
	end_with(out, "]}");
}

GBytes *html_viewer_data(const Profile *profile)
{
	GString *out = g_string_new(NULL);

	append_data(out, &(Report){.profile = profile});
	return g_string_free_to_bytes(out);
}

GBytes *html_write(const Report *report)
{
	GString *out = g_string_new(
		"<!DOCTYPE html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
		"<meta name=\"viewport\" content=\"width=device-width\">\n"
		"<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none';"
		" script-src 'unsafe-inline'; style-src 'unsafe-inline'; img-src data:\">\n"
		"<link rel=\"icon\" href=\"data:,\">\n<title>");

	escape_xml(out, report->title ? report->title : "Flame graph");
	g_string_append_printf(
		out,
		" - smolder</title>\n<style>\n%s</style>\n"
		"<body class=\"sv-page\">\n<main id=\"viewer\"></main>\n"
		"<noscript>This page needs JavaScript; an .svg output does not.</noscript>\n"
		"<script type=\"application/json\" id=\"profiles\">[",
		web_asset("viewer.css"));
	append_data(out, report);
	if (report->base) {
		g_string_append_c(out, ',');
		append_data(out, &(Report){.profile = report->base});
	}
	g_string_append_printf(
		out,
		"]</script>\n<script>\n%s"
		"smolderViewer.mount(document.getElementById('viewer'))\n"
		"\t.setData(...JSON.parse(document.getElementById('profiles').textContent));\n"
		"</script>\n</html>\n",
		web_asset("viewer.js"));
	return g_string_free_to_bytes(out);
}
