#include "format/folded.h"

#include "format/call_tree.h"
#include "format/escape.h"

static gboolean is_cpu_time(const Measure *measure)
{
	return g_str_equal(measure->type, "cpu") ||
	       g_str_has_prefix(measure->name, EVENT_CPU_CLOCK);
}

/* Turns the choice to what a line shows, and gives whether that is in microseconds. */
static gboolean choose_value(MeasureChoice *choice, const Report *report)
{
	const Measure *shown = choice->shown;

	if (!shown || !g_str_equal(shown->unit, "nanoseconds"))
		return FALSE;

	const Measure *count = measures_of_event(choice->measures, shown->event, MEASURE_COUNT);
	const Measure *base_count = measures_like(choice->base_measures, count);

	if (!is_cpu_time(shown))
		return count && !g_str_has_prefix(shown->name, "task-clock");
	if (count && !report->sample_type && (!report->base || base_count)) {
		choice->shown = count;
		choice->base_shown = base_count;
	}
	return FALSE;
}

static void append_value(GString *out, const Measure *measure, gboolean microseconds, gint64 value)
{
	g_string_append_c(out, ' ');
	if (g_str_equal(measure->unit, UNIT_MILLIONTHS))
		g_string_append_printf(out, "%s%" G_GINT64_FORMAT ".%06d", value < 0 ? "-" : "",
				       ABS(value) / 1000000, (int)(ABS(value) % 1000000));
	else
		g_string_append_printf(out, "%" G_GINT64_FORMAT,
				       microseconds ? (value + 500) / 1000 : value);
}

GBytes *folded_write(const Report *report)
{
	g_auto(MeasureChoice) choice = measure_choice(report);
	gboolean microseconds = choose_value(&choice, report);
	g_autoptr(CallTree) tree = call_tree_new(report, MERGE_FOLDED);
	g_autofree gint64 *self = call_tree_self(tree, choice.shown);
	g_autofree gint64 *base = call_tree_self(tree, choice.base_shown);
	g_autofree gsize *path_length = g_new0(gsize, tree->node_count); /* by depth */
	g_autoptr(GString) path = g_string_new(NULL);
	gsize tables = tree->node_count * (sizeof(TreeNode) + 2 * sizeof(gint64) + sizeof(gsize));
	GString *out = g_string_new(NULL);

	for (guint32 i = 1; i < tree->node_count; i++) {
		const TreeNode *node = &tree->nodes[i];
		const TreeFunction *function = &tree->functions[node->function];
		gsize start = path_length[node->depth - 1];

		g_string_truncate(path, start);
		escape_plain(path, function->name);
		g_strdelimit(path->str + start, ";", ':');
		g_string_append(path, function->suffix);
		if (!report_go_on(report, out, tables) ||
		    !report_fits(report, out->len + path->len)) {
			g_string_free(out, TRUE);
			return NULL;
		}
		if (self[i] || base[i]) {
			g_string_append_len(out, path->str, (gssize)path->len);
			if (report->base)
				append_value(out, choice.shown, microseconds, base[i]);
			append_value(out, choice.shown, microseconds, self[i]);
			g_string_append_c(out, '\n');
		}
		g_string_append_c(path, ';');
		path_length[node->depth] = path->len;
	}
	return report_finish(report, out);
}
