#include "format/hottest.h"

#include <string.h>

#include "format/call_tree.h"

static int compare_heat(const void *a, const void *b)
{
	const HotFunction *left = a, *right = b;

	if (left->self != right->self)
		return left->self < right->self ? 1 : -1;
	if (left->total != right->total)
		return left->total < right->total ? 1 : -1;
	return strcmp(left->name, right->name);
}

GArray *hottest_functions(const Profile *profile, guint32 event, gint64 *sum)
{
	g_autoptr(CallTree) tree = call_tree_new(&(Report){.profile = profile}, MERGE_FUNCTIONS);
	Measure weight = {.profile = profile, .event = event, .role = MEASURE_WEIGHT};
	g_autofree FunctionValue *values = call_tree_function_values(tree, &weight);
	GArray *hottest = g_array_new(FALSE, FALSE, sizeof(HotFunction));

	for (guint32 i = 0; i < tree->function_count; i++) {
		const TreeFunction *function = &tree->functions[i];
		HotFunction hot = {function->name, function->place, function->kind, values[i].self,
				   values[i].total};

		if (function->kind != KIND_PROCESS && (hot.self || hot.total))
			g_array_append_val(hottest, hot);
	}
	g_array_sort(hottest, compare_heat);
	*sum = values[0].total;
	return hottest;
}
