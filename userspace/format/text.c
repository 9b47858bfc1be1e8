/* A table for each event: of functions, of lines, or of a label's values. */
#include <string.h>

#include "base/order.h"
#include "format/diff.h"
#include "format/escape.h"
#include "format/spelling.h"
#include "format/writers.h"

#define VALUE_WIDTH 12
#define CHANGE_WIDTH 11

typedef struct {
	const CallTree *tree;
	const Measure *measure;
	const char *by;
	gboolean is_by_label; /* a row has a total, and no self */
	FunctionValue *values;
	FunctionChange *changes; /* only in a diff */
	const Measure *counters[EVENT_MAX_COUNTERS];
	FunctionValue *counter_values[EVENT_MAX_COUNTERS];
	guint counter_count;
	FunctionValue *instructions, *cycles;
} TextTable;

static void table_clear(TextTable *table)
{
	g_free(table->values);
	g_free(table->changes);
	for (guint i = 0; i < table->counter_count; i++)
		g_free(table->counter_values[i]);
	g_free(table->instructions);
	g_free(table->cycles);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(TextTable, table_clear)

static gint64 size_of(Change change)
{
	return ABS(change.new - change.old);
}

/* What changed beyond noise comes first. */
static int compare_changes(FunctionChange left, FunctionChange right)
{
	return ORDER(change_is_real(right.self), change_is_real(left.self))
		       ?: ORDER(change_is_real(right.self) || change_is_real(right.total),
				change_is_real(left.self) || change_is_real(left.total))
		       ?: ORDER(size_of(right.self), size_of(left.self))
		       ?: ORDER(size_of(right.total), size_of(left.total));
}

static int compare_rows(const void *a, const void *b, void *data)
{
	const TextTable *table = data;
	guint32 first = *(const guint32 *)a, second = *(const guint32 *)b;
	FunctionValue left = table->values[first], right = table->values[second];
	const TreeFunction *functions = table->tree->functions;
	int order = table->changes ? compare_changes(table->changes[first], table->changes[second])
				   : ORDER(ABS(right.self), ABS(left.self))
					     ?: ORDER(ABS(right.total), ABS(left.total));

	return order ?: call_tree_compare_functions(&functions[first], &functions[second]);
}

static void append_cell(GString *out, int width, const char *sign, const char *unit, gint64 value)
{
	g_autoptr(GString) cell = g_string_new(sign);

	measure_append(cell, unit, value);
	g_string_append_printf(out, "%*s ", width, cell->str);
}

static void append_share(GString *out, const Measure *measure, gint64 value)
{
	g_string_append_printf(out, "%6.2f%% ",
			       measure->sum ? 100.0 * (double)value / (double)measure->sum : 0);
	append_cell(out, VALUE_WIDTH, "", measure->unit, value);
}

static void append_change(GString *out, const char *unit, Change change)
{
	gint64 growth = change.new - change.old;

	append_cell(out, CHANGE_WIDTH + 1, growth > 0 ? "+" : "", unit, growth);
	if (!change_is_real(change))
		g_string_append_printf(out, "%8s ", "~");
	else if (!change.old)
		g_string_append_printf(out, "%8s ", "new");
	else
		g_string_append_printf(out, "%+7.1f%% ",
				       100 * (double)growth / (double)ABS(change.old));
	append_cell(out, CHANGE_WIDTH, "", unit, change.old);
	append_cell(out, CHANGE_WIDTH, "", unit, change.new);
}

static int counter_width(const Measure *counter)
{
	return (int)CLAMP(strlen(counter->name), VALUE_WIDTH, 40);
}

static gint64 own_part(const TextTable *table, const FunctionValue *values, guint32 index)
{
	return table->is_by_label ? values[index].total : values[index].self;
}

static void append_numbers(GString *out, const TextTable *table, guint32 index)
{
	const char *unit = table->measure->unit;

	if (table->changes) {
		FunctionChange change = table->changes[index];
		Change first = table->is_by_label ? change.total : change.self;

		append_change(out, unit, first);
		append_cell(out, CHANGE_WIDTH, "", unit, first.noise);
		if (!table->is_by_label)
			append_change(out, unit, change.total);
		return;
	}
	if (!table->is_by_label)
		append_share(out, table->measure, table->values[index].self);
	append_share(out, table->measure, table->values[index].total);
	for (guint i = 0; i < table->counter_count; i++)
		g_string_append_printf(out, "%*" G_GINT64_FORMAT " ",
				       counter_width(table->counters[i]),
				       own_part(table, table->counter_values[i], index));
	if (table->cycles && own_part(table, table->cycles, index))
		g_string_append_printf(out, "%6.2f ",
				       (double)own_part(table, table->instructions, index) /
					       (double)own_part(table, table->cycles, index));
	else if (table->cycles)
		g_string_append_printf(out, "%6s ", "-");
}

static void append_row(GString *out, const TextTable *table, guint32 index)
{
	const TreeFunction *function = &table->tree->functions[index];
	const char *name = function->name + (table->is_by_label ? strlen(table->by) + 1 : 0);
	g_autofree char *where = spelling_of_place(function);

	append_numbers(out, table, index);
	g_string_append_c(out, ' ');
	escape_plain(out, *name ? name : "(none)");
	if (*where) {
		g_string_append(out, "  (");
		escape_plain(out, where);
		g_string_append_c(out, ')');
	}
	g_string_append_c(out, '\n');
}

static void append_change_headings(GString *out, const char *first)
{
	g_string_append_printf(out, "%*s %8s %*s %*s ", CHANGE_WIDTH + 1, first, "percent",
			       CHANGE_WIDTH, "old", CHANGE_WIDTH, "new");
}

static void append_headings(GString *out, const TextTable *table)
{
	if (table->changes) {
		append_change_headings(out, table->is_by_label ? "change" : "self change");
		g_string_append_printf(out, "%*s ", CHANGE_WIDTH, "noise");
		if (!table->is_by_label)
			append_change_headings(out, "total change");
	} else {
		if (!table->is_by_label)
			g_string_append_printf(out, "%7s %*s ", "self%", VALUE_WIDTH, "self");
		g_string_append_printf(out, "%7s %*s ", "total%", VALUE_WIDTH, "total");
	}
	for (guint i = 0; i < table->counter_count; i++) {
		const Measure *counter = table->counters[i];

		g_string_append_printf(out, "%*s",
				       MAX(counter_width(counter) - (int)strlen(counter->name), 0),
				       "");
		escape_plain(out, counter->name);
		g_string_append_c(out, ' ');
	}
	g_string_append(out, table->cycles ? "   IPC  " : " ");
	escape_plain(out, table->by ?: "function");
	g_string_append_c(out, '\n');
}

static void append_caption(GString *out, const Report *report, const GArray *measures,
			   const Measure *measure, const Measure *base)
{
	const Measure *count = measures_of_event(measures, measure->event, MEASURE_COUNT);

	escape_plain(out, measure->role == MEASURE_WEIGHT ? measure->name : measure->type);
	g_string_append(out, ": ");
	if (base) {
		measure_append(out, base->unit, base->sum);
		g_string_append(out, " -> ");
	}
	measure_append(out, measure->unit, measure->sum);
	if (count && count != measure && !base)
		g_string_append_printf(out, " in %" G_GINT64_FORMAT " samples", count->sum);
	if (profile_event(measure->profile, measure->event)->precise)
		g_string_append_printf(out, ", precise level %u",
				       profile_event(measure->profile, measure->event)->precise);
	if (base) {
		g_autofree char *description = diff_describe(report);

		g_string_append_printf(out, ", %s", description);
	}
	g_string_append_c(out, '\n');
}

static void add_counters(TextTable *table, const GArray *measures)
{
	const Measure *instructions, *cycles;

	for (guint i = 0; i < measures->len; i++) {
		const Measure *measure = measures_at(measures, i);

		if (measure->event != table->measure->event || measure->role != MEASURE_COUNTER)
			continue;
		table->counters[table->counter_count] = measure;
		table->counter_values[table->counter_count++] =
			call_tree_function_values(table->tree, measure);
	}
	if (measures_for_ipc(measures, table->measure->event, &instructions, &cycles)) {
		table->instructions = call_tree_function_values(table->tree, instructions);
		table->cycles = call_tree_function_values(table->tree, cycles);
	}
}

static gboolean has_row(const TextTable *table, guint32 index)
{
	const TreeFunction *function = &table->tree->functions[index];

	if (table->is_by_label &&
	    (function->kind != FRAME_MARKER || !g_str_has_prefix(function->name, table->by) ||
	     function->name[strlen(table->by)] != '='))
		return FALSE;
	return function->kind != KIND_PROCESS &&
	       (table->values[index].self || table->values[index].total ||
		(table->changes && table->changes[index].total.old));
}

static void append_table(GString *out, const CallTree *tree, const MeasureChoice *choice,
			 const Measure *measure, const Report *report)
{
	const Measure *base = measures_like(choice->base_measures, measure);
	g_auto(TextTable) table = {tree, measure, report->by,
				   report->by && !g_str_equal(report->by, REPORT_BY_LINE),
				   .values = call_tree_function_values(tree, measure)};
	g_autoptr(GArray) rows = g_array_new(FALSE, FALSE, sizeof(guint32));

	if (base)
		table.changes = diff_functions(tree, choice, measure);
	else
		add_counters(&table, choice->measures);
	for (guint32 i = 0; i < tree->function_count; i++)
		if (has_row(&table, i))
			g_array_append_val(rows, i);
	g_array_sort_with_data(rows, compare_rows, &table);
	if (out->len)
		g_string_append_c(out, '\n');
	append_caption(out, report, choice->measures, measure, base);
	append_headings(out, &table);
	for (guint i = 0; i < rows->len && report_fits(report, out->len); i++)
		append_row(out, &table, g_array_index(rows, guint32, i));
}

GBytes *text_write(const Report *report)
{
	g_auto(MeasureChoice) choice = measure_choice(report);
	g_autoptr(CallTree) tree = call_tree_new(
		report, g_strcmp0(report->by, REPORT_BY_LINE) ? MERGE_FUNCTIONS : MERGE_LINES);
	GString *out = g_string_new(NULL);

	for (const char *const *comment = profile_comments(report->profile); *comment; comment++) {
		g_string_append(out, "# ");
		escape_plain(out, *comment);
		g_string_append_c(out, '\n');
	}
	if (choice.shown)
		append_table(out, tree, &choice, choice.shown, report);
	else
		g_string_append(out, "no samples\n");
	for (guint i = 0; i < choice.measures->len && !report->sample_type; i++) {
		const Measure *measure = measures_at(choice.measures, i);

		if (measure != choice.shown && measure->role == MEASURE_WEIGHT &&
		    (!report->base || measures_like(choice.base_measures, measure)))
			append_table(out, tree, &choice, measure, report);
	}
	return report_finish(report, out);
}
