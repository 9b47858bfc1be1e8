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

static guint kind_of(const CallTree *tree, guint32 node)
{
	return tree->functions[tree->nodes[node].function].kind;
}

static void charge_callers(const CallTree *tree, const Measure *weight, FunctionValue *values)
{
	g_autofree gint64 *self = call_tree_self(tree, weight);

	for (guint32 node = 0; node < tree->node_count; node++) {
		guint32 caller = node;

		while (self[node] && kind_of(tree, caller) == FRAME_KERNEL)
			caller = tree->nodes[caller].parent;
		if (kind_of(tree, caller) == KIND_PROCESS)
			continue;
		values[tree->nodes[node].function].self -= self[node];
		values[tree->nodes[caller].function].self += self[node];
	}
}

static GArray *rank(const Profile *profile, guint32 event, gboolean hides_kernel, gint64 *sum)
{
	g_autoptr(CallTree) tree = call_tree_new(&(Report){.profile = profile}, MERGE_FUNCTIONS);
	Measure weight = {.profile = profile, .event = event, .role = MEASURE_WEIGHT};
	g_autofree FunctionValue *values = call_tree_function_values(tree, &weight);
	GArray *hottest = g_array_new(FALSE, FALSE, sizeof(HotFunction));

	if (hides_kernel)
		charge_callers(tree, &weight, values);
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

GArray *hottest_functions(const Profile *profile, guint32 event, gint64 *sum)
{
	return rank(profile, event, FALSE, sum);
}

GArray *hottest_callers_of_kernel(const Profile *profile, guint32 event, gint64 *sum)
{
	return rank(profile, event, TRUE, sum);
}
