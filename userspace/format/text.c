/* A table of functions for each event. */
#include <string.h>

#include "format/call_tree.h"
#include "format/escape.h"
#include "format/spelling.h"
#include "format/writers.h"

#define VALUE_WIDTH 12

typedef struct {
	const CallTree *tree;
	const Measure *measure;
	FunctionValue *values, *base; /* `base` only in a diff */
	const Measure *counters[EVENT_MAX_COUNTERS];
	FunctionValue *counter_values[EVENT_MAX_COUNTERS];
	guint counter_count;
	FunctionValue *instructions, *cycles;
} TextTable;

static void table_clear(TextTable *table)
{
	g_free(table->values);
	g_free(table->base);
	for (guint i = 0; i < table->counter_count; i++)
		g_free(table->counter_values[i]);
	g_free(table->instructions);
	g_free(table->cycles);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(TextTable, table_clear)

/* In a diff, the change. */
static FunctionValue row_value(const TextTable *table, guint32 function)
{
	FunctionValue value = table->values[function];

	if (table->base) {
		value.self -= table->base[function].self;
		value.total -= table->base[function].total;
	}
	return value;
}

static int compare_rows(const void *a, const void *b, void *data)
{
	const TextTable *table = data;
	guint32 first = *(const guint32 *)a, second = *(const guint32 *)b;
	FunctionValue left = row_value(table, first), right = row_value(table, second);

	if (ABS(left.self) != ABS(right.self))
		return ABS(left.self) < ABS(right.self) ? 1 : -1;
	if (ABS(left.total) != ABS(right.total))
		return ABS(left.total) < ABS(right.total) ? 1 : -1;
	return strcmp(table->tree->functions[first].name, table->tree->functions[second].name);
}

static void append_cell(GString *out, const char *unit, gint64 value, gboolean is_change)
{
	g_autoptr(GString) cell = g_string_new(is_change && value > 0 ? "+" : "");

	measure_append(cell, unit, value);
	g_string_append_printf(out, "%*s ", VALUE_WIDTH, cell->str);
}

static void append_share(GString *out, gint64 value, gint64 sum)
{
	g_string_append_printf(out, "%6.2f%% ", sum ? 100.0 * (double)value / (double)sum : 0);
}

static void append_values(GString *out, const TextTable *table, gint64 value, gint64 base)
{
	const char *unit = table->measure->unit;

	if (table->base) {
		append_cell(out, unit, value - base, TRUE);
		append_cell(out, unit, base, FALSE);
	} else {
		append_share(out, value, table->measure->sum);
	}
	append_cell(out, unit, value, FALSE);
}

static int counter_width(const Measure *counter)
{
	return (int)CLAMP(strlen(counter->name), VALUE_WIDTH, 40);
}

static void append_row(GString *out, const TextTable *table, guint32 index)
{
	const TreeFunction *function = &table->tree->functions[index];
	FunctionValue base = table->base ? table->base[index] : (FunctionValue){0};
	g_autofree char *where = spelling_of_place(function);

	append_values(out, table, table->values[index].self, base.self);
	append_values(out, table, table->values[index].total, base.total);
	for (guint i = 0; i < table->counter_count; i++)
		g_string_append_printf(out, "%*" G_GINT64_FORMAT " ",
				       counter_width(table->counters[i]),
				       table->counter_values[i][index].self);
	if (table->cycles && table->cycles[index].self)
		g_string_append_printf(out, "%6.2f ",
				       (double)table->instructions[index].self /
					       (double)table->cycles[index].self);
	else if (table->cycles)
		g_string_append_printf(out, "%6s ", "-");
	g_string_append_c(out, ' ');
	escape_plain(out, function->name);
	if (*where) {
		g_string_append(out, "  (");
		escape_plain(out, where);
		g_string_append_c(out, ')');
	}
	g_string_append_c(out, '\n');
}

static void append_headings(GString *out, const TextTable *table)
{
	if (table->base)
		g_string_append_printf(out, "%12s %12s %12s %12s %12s %12s ", "self change", "base",
				       "new", "total change", "base", "new");
	else
		g_string_append_printf(out, "%7s %12s %7s %12s ", "self%", "self", "total%",
				       "total");
	for (guint i = 0; i < table->counter_count; i++) {
		const Measure *counter = table->counters[i];

		g_string_append_printf(out, "%*s",
				       MAX(counter_width(counter) - (int)strlen(counter->name), 0),
				       "");
		escape_plain(out, counter->name);
		g_string_append_c(out, ' ');
	}
	g_string_append(out, table->cycles ? "   IPC  function\n" : " function\n");
}

static void append_caption(GString *out, const GArray *measures, const Measure *measure,
			   const Measure *base)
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

static void append_table(GString *out, const CallTree *tree, const MeasureChoice *choice,
			 const Measure *measure, const Report *report)
{
	const Measure *base = measures_like(choice->base_measures, measure);
	g_auto(TextTable) table = {tree, measure,
				   .values = call_tree_function_values(tree, measure)};
	g_autoptr(GArray) rows = g_array_new(FALSE, FALSE, sizeof(guint32));

	if (base)
		table.base = call_tree_function_values(tree, base);
	else
		add_counters(&table, choice->measures);
	for (guint32 i = 0; i < tree->function_count; i++)
		if (tree->functions[i].kind != KIND_PROCESS &&
		    (table.values[i].self || table.values[i].total ||
		     (base && table.base[i].total)))
			g_array_append_val(rows, i);
	g_array_sort_with_data(rows, compare_rows, &table);
	if (out->len)
		g_string_append_c(out, '\n');
	append_caption(out, choice->measures, measure, base);
	append_headings(out, &table);
	for (guint i = 0; i < rows->len && report_fits(report, out->len); i++)
		append_row(out, &table, g_array_index(rows, guint32, i));
}

GBytes *text_write(const Report *report)
{
	g_auto(MeasureChoice) choice = measure_choice(report);
	g_autoptr(CallTree) tree = call_tree_new(report, MERGE_FUNCTIONS);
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
