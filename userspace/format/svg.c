/*
 * A flame graph as a picture: no script, so it shows wherever an image does. The root is at the
 * top, so that the first screen holds the wide frames however deep the thinnest tower is.
 */
#include <math.h>

#include "format/call_tree.h"
#include "format/diff.h"
#include "format/escape.h"
#include "format/writers.h"

#define WIDTH 1200
#define MARGIN 10
#define HEADER 76
#define KEY_TOP 53
#define ROW 17
#define CHARACTER_WIDTH 6.7
#define LONGEST_TITLE 1000
#define NARROWEST 0.2 /* pixels; the parent's width still counts what is left out */

typedef struct {
	const CallTree *tree;
	const char *unit;
	gint64 *total, *base;	      /* `base` only in a diff */
	gint64 *counts, *base_counts; /* of the samples behind them, in a diff */
	gint64 *size;
	double scale;
	guint32 depth;
	gboolean has_kind[KIND_PROCESS + 1];
} Picture;

/* In hex, since not every renderer knows hsl(). */
static void append_colour(GString *out, double hue, double saturation, double lightness)
{
	double spread = saturation * MIN(lightness, 1 - lightness);

	g_string_append_c(out, '#');
	for (int channel = 0; channel < 3; channel++) {
		double k = fmod(hue / 30 + 12 - 4 * channel, 12);
		double level = lightness - spread * CLAMP(MIN(k - 3, 9 - k), -1, 1);

		g_string_append_printf(out, "%02x", (guint)lround(255 * level));
	}
}

/* `jitter`, from -0.5 to 0.5, tells neighbours apart. */
static void append_kind_colour(GString *out, guint kind, double jitter)
{
	const Language *language = language_of(kind);

	append_colour(out, language->hue + 18 * jitter, language->saturation / 100.0,
		      0.74 + 0.08 * jitter);
}

static void append_change_colour(GString *out, double now, double base)
{
	double size = sqrt(fabs(now - base) / MAX(MAX(now, base), 1));

	append_colour(out, now > base ? 4 : 212, 0.85 * sqrt(size), 0.9 - 0.22 * size);
}

static Change change_at(const Picture *picture, guint32 node)
{
	return diff_change(picture->base[node], picture->base_counts[node], picture->total[node],
			   picture->counts[node]);
}

static void append_fill(GString *out, const Picture *picture, guint32 node)
{
	const TreeFunction *function =
		&picture->tree->functions[picture->tree->nodes[node].function];

	if (picture->base && !change_is_real(change_at(picture, node)))
		append_change_colour(out, 1, 1);
	else if (picture->base)
		append_change_colour(out, fabs((double)picture->total[node]),
				     fabs((double)picture->base[node]));
	else
		append_kind_colour(out, function->kind,
				   g_str_hash(function->name) % 101 / 100.0 - 0.5);
}

static void append_value(GString *out, const Picture *picture, guint32 node)
{
	if (picture->base) {
		measure_append(out, picture->unit, picture->base[node]);
		g_string_append(out, " → ");
	}
	measure_append(out, picture->unit, picture->total[node]);
}

static void append_growth(GString *out, Change change)
{
	if (change.new == change.old)
		g_string_append(out, ", the same");
	else if (!change_is_real(change))
		g_string_append(out, ", within noise");
	else if (!change.old)
		g_string_append(out, ", new");
	else
		g_string_append_printf(out, ", %+.1f%%",
				       100 * (double)(change.new - change.old) /
					       (double)ABS(change.old));
}

/* At most `room` characters of it. */
static void append_name(GString *out, const char *name, glong room)
{
	gboolean fits = g_utf8_strlen(name, 4 * room + 4) <= room;
	g_autofree char *shown = fits ? g_strdup(name) : g_utf8_substring(name, 0, room - 1);

	escape_xml(out, shown);
	g_string_append(out, fits ? "" : "…");
}

static void append_label(GString *out, const char *name, double x, guint y, double width)
{
	glong room = (glong)((width - 6) / CHARACTER_WIDTH);

	if (room < 3)
		return;
	g_string_append_printf(out, "<text x=\"%.1f\" y=\"%u\">", x + 3, y + ROW - 5);
	append_name(out, name, room);
	g_string_append(out, "</text>");
}

static void append_box(GString *out, const Picture *picture, guint32 index, double x)
{
	const TreeNode *node = &picture->tree->nodes[index];
	const char *name = picture->tree->functions[node->function].name;
	double width = (double)picture->size[index] * picture->scale;
	guint y = HEADER + node->depth * ROW;

	g_string_append(out, "<g><title>");
	append_name(out, name, LONGEST_TITLE);
	g_string_append(out, " (");
	append_value(out, picture, index);
	if (picture->base)
		append_growth(out, change_at(picture, index));
	else
		g_string_append_printf(out, ", %.2f%%", 100 * width / (WIDTH - 2 * MARGIN));
	g_string_append_printf(
		out,
		")</title><rect x=\"%.2f\" y=\"%u\" width=\"%.2f\" height=\"%d\" rx=\"2\" fill=\"",
		x, y, width > 2 ? width - 0.5 : width, ROW - 1);
	append_fill(out, picture, index);
	g_string_append(out, "\"/>");
	append_label(out, name, x, y, width);
	g_string_append(out, "</g>\n");
}

static void append_header(GString *out, const Picture *picture, const Report *report,
			  const Measure *measure)
{
	guint height = HEADER + (picture->depth + 1) * ROW + MARGIN;

	g_string_append_printf(
		out,
		"<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
		"<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%u\" viewBox=\"0 0 %d %u\""
		" font-family=\"DejaVu Sans Mono,Menlo,Consolas,monospace\" font-size=\"11\" fill=\"#1d1b1a\">\n"
		"<rect width=\"100%%\" height=\"100%%\" fill=\"#fff\"/>\n"
		"<text x=\"%d\" y=\"24\" font-size=\"16\" font-weight=\"bold\">",
		WIDTH, height, WIDTH, height, MARGIN);
	escape_xml(out, report->title ? report->title : "Flame graph");
	g_string_append_printf(out, "</text>\n<text x=\"%d\" y=\"42\" fill=\"#666\">", MARGIN);
	escape_xml(out, measure ? measure->type : "samples");
	g_string_append(out, ": ");
	append_value(out, picture, 0);
	if (picture->base) {
		g_autofree char *description = diff_describe(report);

		g_string_append_printf(out, ", %s. A width is both together.", description);
	}
	g_string_append(out, "</text>\n");
}

/* Follows a swatch's colour. Returns where the next entry starts. */
static double finish_key_entry(GString *out, double x, const char *label)
{
	g_string_append_printf(out,
			       "\" x=\"%.1f\" y=\"%d\" width=\"11\" height=\"11\" rx=\"2\"/>"
			       "<text x=\"%.1f\" y=\"%d\">%s</text>",
			       x, KEY_TOP, x + 16, KEY_TOP + 10, label);
	return x + 34 + CHARACTER_WIDTH * (double)g_utf8_strlen(label, -1);
}

static void append_key(GString *out, const Picture *picture)
{
	static const struct {
		const char *label;
		double now, base;
	} changes[] = {{"Shrank", 0, 1}, {"Same, or noise", 1, 1}, {"Grew", 1, 0}};
	double x = MARGIN;

	g_string_append(out, "<svg id=\"key\">");
	for (gsize i = 0; picture->base && i < G_N_ELEMENTS(changes); i++) {
		g_string_append(out, "<rect fill=\"");
		append_change_colour(out, changes[i].now, changes[i].base);
		x = finish_key_entry(out, x, changes[i].label);
	}
	for (guint kind = 0; !picture->base && kind <= KIND_PROCESS; kind++) {
		if (!picture->has_kind[kind])
			continue;
		g_string_append(out, "<rect fill=\"");
		append_kind_colour(out, kind, 0);
		x = finish_key_entry(out, x, language_of(kind)->label);
	}
	g_string_append(out, "</svg>\n");
}

static gboolean is_visible(const Picture *picture, guint32 node)
{
	return (double)picture->size[node] * picture->scale >= NARROWEST;
}

/* By node, with its descendants; all zeroes if `measure` is not sampled. */
static gint64 *count_samples(const CallTree *tree, const GArray *measures, const Measure *measure)
{
	const Measure *counted = measure ? diff_sample_counts(measures, measure) : NULL;
	Measure unscaled = counted ? *counted : (Measure){0};

	unscaled.scale = 0;

	gint64 *counts = call_tree_self(tree, counted ? &unscaled : NULL);

	call_tree_accumulate(tree, counts);
	return counts;
}

GBytes *svg_write(const Report *report)
{
	g_auto(MeasureChoice) choice = measure_choice(report);
	g_autoptr(CallTree) tree = call_tree_new(report, MERGE_FUNCTIONS);
	g_autofree gint64 *total = call_tree_self(tree, choice.shown);
	g_autofree gint64 *base = call_tree_self(tree, choice.base_shown);
	g_autofree gint64 *counts =
		report->base ? count_samples(tree, choice.measures, choice.shown) : NULL;
	g_autofree gint64 *base_counts =
		report->base ? count_samples(tree, choice.base_measures, choice.base_shown) : NULL;
	g_autofree gint64 *size = g_new0(gint64, tree->node_count);
	g_autofree double *next_x = g_new0(double, tree->node_count + 1); /* by depth */
	Picture picture = {tree,	choice.shown ? choice.shown->unit : "count",
			   total,	report->base ? base : NULL,
			   counts,	base_counts,
			   .size = size};
	GString *out = g_string_new(NULL);

	for (guint32 i = 0; i < tree->node_count; i++)
		size[i] = ABS(total[i]) + ABS(base[i]);
	call_tree_accumulate(tree, total);
	call_tree_accumulate(tree, base);
	call_tree_accumulate(tree, size);
	picture.scale = (WIDTH - 2.0 * MARGIN) / (double)MAX(size[0], 1);
	for (guint32 i = 0; i < tree->node_count; i++)
		if (is_visible(&picture, i)) {
			picture.depth = MAX(picture.depth, tree->nodes[i].depth);
			picture.has_kind[tree->functions[tree->nodes[i].function].kind] = TRUE;
		}
	append_header(out, &picture, report, choice.shown);
	append_key(out, &picture);
	for (guint32 i = 0; i < tree->node_count && report_fits(report, out->len); i++) {
		double *x = &next_x[tree->nodes[i].depth];

		if (is_visible(&picture, i))
			append_box(out, &picture, i, MARGIN + *x);
		x[1] = *x;
		*x += (double)size[i] * picture.scale;
	}
	g_string_append(out, "</svg>\n");
	return report_finish(report, out);
}
