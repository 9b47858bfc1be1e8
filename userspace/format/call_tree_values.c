/* A measure added up over a call tree. */
#include "format/call_tree.h"

#include "base/huge.h"
#include "format/owners.h"

static gint64 *unscaled_self(const CallTree *tree, const Measure *measure)
{
	gint64 *self = huge_new0(gint64, tree->node_count);

	if (!measure)
		return self;

	const Profile *profile = measure->profile;
	const guint32 *leaves = profile == tree->profile ? tree->leaves : tree->base_leaves;

	for (guint32 i = 0; i < profile_sample_count(profile); i++)
		self[leaves[i]] += measure_value(measure, profile_sample(profile, i));
	return self;
}

gint64 *call_tree_self(const CallTree *tree, const Measure *measure)
{
	gint64 *self = unscaled_self(tree, measure);
	ScaledSum sum = {0};

	for (guint32 i = 0; measure && measure->scale != 0 && i < tree->node_count; i++)
		self[i] = measure_scale_next(measure, &sum, self[i]);
	return self;
}

void call_tree_accumulate(const CallTree *tree, gint64 *values)
{
	for (guint32 i = tree->node_count - 1; i; i--)
		values[tree->nodes[i].parent] += values[i];
}

FunctionValue *call_tree_function_values(const CallTree *tree, const Measure *measure)
{
	FunctionValue *functions = g_new0(FunctionValue, tree->function_count);
	g_autofree gint64 *values = unscaled_self(tree, measure);
	g_autofree guint32 *counted_until = g_new0(guint32, tree->function_count);

	if (!measure)
		return functions;

	g_autofree guint32 *owners =
		call_tree_owners(tree, profile_event(measure->profile, measure->event));

	for (guint32 i = 0; i < tree->node_count; i++)
		functions[tree->nodes[owners[i]].function].self += values[i];
	call_tree_accumulate(tree, values);
	for (guint32 i = 0; i < tree->node_count; i++) {
		const TreeNode *node = &tree->nodes[i];

		if (i >= counted_until[node->function]) {
			functions[node->function].total += values[i];
			counted_until[node->function] = node->end;
		}
	}
	for (guint32 i = 0; i < tree->function_count; i++)
		functions[i] = (FunctionValue){measure_scale(measure, functions[i].self),
					       measure_scale(measure, functions[i].total)};
	return functions;
}
