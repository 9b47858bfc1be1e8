#include "format/site_tree.h"

#include "base/huge.h"

#define MAX_LINE ((1U << 28) - 1)

typedef struct {
	StackId stack;
	guint32 call_node;
} Descent;

/* What has been found out about one profile; 0 is not yet. */
typedef struct {
	SiteTree *tree;
	const Profile *profile;
	guint32 *site_of; /* by frame */
	guint32 *node_of; /* by stack */
	Descent *path;
} Refinement;

static guint32 add_node(Refinement *work, guint32 parent, FrameId id, guint32 call_node)
{
	SiteTree *tree = work->tree;

	if (!work->site_of[id]) {
		const Frame *frame = profile_frame(work->profile, id);
		CodeSite site = {profile_string(work->profile, frame->file),
				 tree->calls->nodes[call_node].function,
				 frame->line <= MAX_LINE ? frame->line : 0,
				 frame->flags & (FRAME_INLINED | FRAME_COMPILED)};

		work->site_of[id] = interner_add(&tree->sites, &site);
	}

	guint32 node = trie_add(&tree->nodes, parent, work->site_of[id]);

	if (node == tree->call_nodes->len)
		g_array_append_val(tree->call_nodes, call_node);
	return node;
}

/* Climbs the stack and the call tree in step, until it meets a stack that has been seen. */
static guint32 add_stack(Refinement *work, StackId stack, guint32 call_node)
{
	const CallTree *calls = work->tree->calls;
	guint32 depth = 0;

	if (!stack && calls->functions[calls->nodes[call_node].function].kind != KIND_PROCESS)
		return add_node(work, 0, 0, call_node);
	for (; stack && !work->node_of[stack]; stack = profile_stack(work->profile, stack).caller) {
		work->path[depth++] = (Descent){stack, call_node};
		call_node = calls->nodes[call_node].parent;
	}

	guint32 node = work->node_of[stack];

	while (depth--) {
		Descent step = work->path[depth];

		node = work->node_of[step.stack] = add_node(
			work, node, profile_stack(work->profile, step.stack).frame, step.call_node);
	}
	return node;
}

static guint32 *add_profile(SiteTree *tree, const Profile *profile, const guint32 *call_leaves)
{
	g_autofree guint32 *site_of = g_new0(guint32, profile_frame_count(profile));
	g_autofree guint32 *node_of = huge_new0(guint32, profile_stack_count(profile));
	g_autofree Descent *path = g_new(Descent, profile_stack_count(profile));
	Refinement work = {tree, profile, site_of, node_of, path};
	guint32 *leaves = g_new(guint32, profile_sample_count(profile) + 1);

	for (guint32 i = 0; i < profile_sample_count(profile); i++)
		leaves[i] = add_stack(&work, profile_sample(profile, i)->stack, call_leaves[i]);
	return leaves;
}

SiteTree *site_tree_new(const Report *report)
{
	SiteTree *tree = g_new0(SiteTree, 1);
	Report plain = *report;

	plain.by = NULL;
	tree->calls = call_tree_new(&plain, MERGE_FUNCTIONS);
	interner_init(&tree->sites, sizeof(CodeSite), sizeof(CodeSite));
	interner_add(&tree->sites, &(CodeSite){.file = ""});
	trie_init(&tree->nodes);
	tree->call_nodes = g_array_new(FALSE, TRUE, sizeof(guint32));
	g_array_set_size(tree->call_nodes, 1);
	tree->leaves = add_profile(tree, report->profile, tree->calls->leaves);
	if (report->base)
		tree->base_leaves = add_profile(tree, report->base, tree->calls->base_leaves);
	return tree;
}

void site_tree_free(SiteTree *tree)
{
	if (!tree)
		return;
	call_tree_free(tree->calls);
	interner_clear(&tree->sites);
	trie_clear(&tree->nodes);
	g_array_unref(tree->call_nodes);
	g_free(tree->leaves);
	g_free(tree->base_leaves);
	g_free(tree);
}
