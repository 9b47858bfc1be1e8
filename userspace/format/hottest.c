#include "format/hottest.h"

#include <string.h>

#include "format/spelling.h"

static int compare_heat(const void *a, const void *b)
{
	const HotFunction *left = a, *right = b;

	if (left->self != right->self)
		return left->self < right->self ? 1 : -1;
	if (left->total != right->total)
		return left->total < right->total ? 1 : -1;
	return strcmp(left->name, right->name);
}

static void hot_function_clear(void *function)
{
	g_free(((HotFunction *)function)->where);
}

static GArray *rank(const Profile *profile, guint32 event, TreeMerge merge, gint64 *sum)
{
	g_autoptr(CallTree) tree = call_tree_new(&(Report){.profile = profile}, merge);
	Measure weight = {.profile = profile, .event = event, .role = MEASURE_WEIGHT};
	g_autofree FunctionValue *values = call_tree_function_values(tree, &weight);
	GArray *hottest = g_array_new(FALSE, FALSE, sizeof(HotFunction));

	g_array_set_clear_func(hottest, hot_function_clear);
	for (guint32 i = 0; i < tree->function_count; i++) {
		const TreeFunction *function = &tree->functions[i];

		if (function->kind == KIND_PROCESS || (!values[i].self && !values[i].total))
			continue;

		HotFunction hot = {function->name, function->place, function->kind,
				   values[i].self, values[i].total, spelling_of_place(function)};

		g_array_append_val(hottest, hot);
	}
	g_array_sort(hottest, compare_heat);
	*sum = values[0].total;
	return hottest;
}

GArray *hottest_functions(const Profile *profile, guint32 event, gint64 *sum)
{
	return rank(profile, event, MERGE_FUNCTIONS, sum);
}

GArray *hottest_lines(const Profile *profile, guint32 event, gint64 *sum)
{
	return rank(profile, event, MERGE_LINES, sum);
}
