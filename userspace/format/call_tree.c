#include "format/call_tree.h"

#include <string.h>

#include "base/hash.h"
#include "base/huge.h"
#include "base/interner.h"
#include "base/order.h"
#include "base/trie.h"
#include "format/spelling.h"

#define UNKNOWN "[unknown]"
#define FETCHED_TOGETHER 16
#define FETCHED_DEPTH 12

typedef struct {
	const char *name, *place, *file, *suffix; /* equal texts are one pointer here */
	guint64 kind;
	guint32 start_line, line;
	TreeFunction function; /* not part of the key */
} FunctionRecord;

/* A stack of one profile, under one process. A caller's visit comes before its callee's. */
typedef struct {
	guint32 caller, node;
	FrameId frame;
	guint32 samples; /* saturates */
} Visit;

typedef struct {
	TreeMerge merge;
	GHashTable *texts;
	GStringChunk *spellings;
	Interner functions;
	Trie nodes;	/* keyed by function */
	FrameId *sites; /* by node, up to `site_count` */
	guint32 site_count;

	/* For the profile that is being added. */
	const Profile *profile;
	const char **text_of;
	const FrameId *function_frames;
	guint32 *function_of;
	guint32 *visit_of; /* by stack; those below `first_visit` are of other processes */
	Visit *visits;
	guint32 first_visit, visit_count, visit_room;
	StackId *path;
} TreeBuilder;

static const char no_suffix[] = "", kernel_suffix[] = "_[k]", jit_suffix[] = "_[j]",
		  inlined_suffix[] = "_[i]";

static const char *shared_text(TreeBuilder *builder, const char *text)
{
	const char *known = g_hash_table_lookup(builder->texts, text);

	if (!known)
		g_hash_table_add(builder->texts, (char *)text);
	return known ? known : text;
}

static const char *shared_string(TreeBuilder *builder, StringId id)
{
	if (!builder->text_of[id])
		builder->text_of[id] = shared_text(builder, profile_string(builder->profile, id));
	return builder->text_of[id];
}

/* `file` is what tells it from others of its name, place and first line; it may be NULL. */
static guint32 add_function(TreeBuilder *builder, TreeFunction function, const char *file)
{
	FunctionRecord record = {.name = function.name, .function = function};

	if (builder->merge == MERGE_FOLDED) {
		record.suffix = function.suffix;
	} else {
		record.place = function.place;
		record.file = file;
		record.kind = function.kind;
		record.start_line = function.start_line;
		record.line = function.line;
	}

	guint32 index = interner_add(&builder->functions, &record);
	FunctionRecord *known = interner_at(&builder->functions, index);

	known->function.is_runtime |= function.is_runtime;
	return index;
}

static const char *suffix_of(const Frame *frame)
{
	if (frame->flags & FRAME_INLINED)
		return inlined_suffix;
	if (frame->kind == FRAME_KERNEL)
		return kernel_suffix;
	return frame->kind == FRAME_JIT || frame->flags & FRAME_COMPILED ? jit_suffix : no_suffix;
}

static const char *folded_name(TreeBuilder *builder, const TreeFunction *function)
{
	g_autofree char *spelling = spelling_in_folded(function);

	return g_hash_table_lookup(builder->texts, spelling)
		       ?: shared_text(builder, g_string_chunk_insert(builder->spellings, spelling));
}

static guint32 add_function_of_frame(TreeBuilder *builder, FrameId id)
{
	const Frame *frame = profile_frame(builder->profile, id);
	const Frame *first = profile_frame(builder->profile, builder->function_frames[id]);
	FunctionKey key = function_key(builder->profile, first);
	gboolean is_line = builder->merge == MERGE_LINES;
	TreeFunction function = {
		.name = frame->name ? shared_string(builder, frame->name)
				    : shared_text(builder, UNKNOWN),
		.place = shared_text(builder, key.place),
		.suffix = suffix_of(frame),
		.kind = frame->kind,
		.file = shared_string(builder, is_line ? frame->file : first->file),
		.start_line = is_line && !frame->line ? 0 : key.start_line,
		.line = is_line ? frame->line : 0,
		.is_runtime = !!(frame->flags & FRAME_RUNTIME),
	};

	if (builder->merge == MERGE_FOLDED && frame_kind_is_language(frame->kind))
		function.name = folded_name(builder, &function);
	return add_function(builder, function,
			    is_line ? function.file : shared_text(builder, key.unit));
}

static guint32 function_of_frame(TreeBuilder *builder, FrameId id)
{
	if (!builder->function_of[id])
		builder->function_of[id] = add_function_of_frame(builder, id);
	return builder->function_of[id];
}

static guint32 add_node(TreeBuilder *builder, guint32 parent, guint32 function)
{
	return trie_add(&builder->nodes, parent, function);
}

static guint32 add_visit(TreeBuilder *builder, Visit visit)
{
	if (builder->visit_count == builder->visit_room) {
		builder->visit_room = builder->visit_room * 2 + 64;
		builder->visits = huge_renew(Visit, builder->visits, builder->visit_room);
	}
	builder->visits[builder->visit_count] = visit;
	return builder->visit_count++;
}

/* Climbs only until it meets a stack that has been seen, so each is merged once. */
static Visit *visit_stack(TreeBuilder *builder, StackId stack)
{
	guint32 depth = 0;

	for (; builder->visit_of[stack] < builder->first_visit;
	     stack = profile_stack(builder->profile, stack).caller)
		builder->path[depth++] = stack;

	guint32 at = builder->visit_of[stack];

	while (depth--) {
		FrameId frame = profile_stack(builder->profile, builder->path[depth]).frame;
		guint32 node = add_node(builder, builder->visits[at].node,
					function_of_frame(builder, frame));

		at = builder->visit_of[builder->path[depth]] =
			add_visit(builder, (Visit){at, node, frame, 0});
	}
	return &builder->visits[at];
}

static void add_samples(Visit *visit, guint32 samples)
{
	visit->samples += MIN(samples, G_MAXUINT32 - visit->samples);
}

static void choose_sites(TreeBuilder *builder)
{
	g_autofree guint32 *most = huge_new0(guint32, builder->nodes.length);

	builder->site_count = builder->nodes.length;
	builder->sites = huge_new0(FrameId, builder->site_count);
	for (guint32 i = builder->visit_count; --i;) {
		const Visit *visit = &builder->visits[i];

		if (visit->samples >= most[visit->node]) {
			most[visit->node] = visit->samples;
			builder->sites[visit->node] = visit->frame;
		}
		add_samples(&builder->visits[visit->caller], visit->samples);
	}
}

static guint32 add_process(TreeBuilder *builder, const char *name)
{
	TreeFunction function = {shared_text(builder, name), "", no_suffix, KIND_PROCESS,
				 .file = ""};

	return *name ? add_node(builder, 0, add_function(builder, function, NULL)) : 0;
}

/* Chains the samples of each process node: gives each node's first, plus 1, and fills `next`. */
static guint32 *chain_by_process(TreeBuilder *builder, guint32 *next)
{
	const Profile *profile = builder->profile;
	g_autofree guint32 *process_of = g_new0(guint32, profile_labels_count(profile));

	for (guint32 i = 0; i < profile_sample_count(profile); i++) {
		LabelsId labels = profile_sample(profile, i)->labels;

		if (!process_of[labels])
			process_of[labels] =
				add_process(builder, profile_label(profile, labels, LABEL_PROCESS));
		next[i] = process_of[labels];
	}

	guint32 *first = g_new0(guint32, builder->nodes.length);

	for (guint32 i = profile_sample_count(profile); i--;) {
		guint32 process = next[i];

		next[i] = first[process];
		first[process] = i + 1;
	}
	return first;
}

/*
 * Climbs from several samples' leaves in step, so that their cache misses overlap and visit_stack()
 * has none. `at` is the first sample's index plus 1.
 */
static void fetch_stacks(const TreeBuilder *builder, const guint32 *next, guint32 at)
{
	StackId stacks[FETCHED_TOGETHER];
	guint count = 0;

	for (; at && count < FETCHED_TOGETHER; at = next[at - 1])
		stacks[count++] = profile_sample(builder->profile, at - 1)->stack;
	for (guint step = 0; step < FETCHED_DEPTH; step++) {
		for (guint i = 0; i < count; i++) {
			__builtin_prefetch(&builder->visit_of[stacks[i]]);
			stacks[i] = profile_stack(builder->profile, stacks[i]).caller;
		}
	}
}

/* Gives each sample's leaf. Taking one process at a time lets an array find a stack's visit. */
static guint32 *add_profile(TreeBuilder *builder, const Profile *profile, gboolean with_sites)
{
	g_autofree const char **text_of = g_new0(const char *, profile_string_count(profile));
	g_autofree guint32 *function_of = g_new0(guint32, profile_frame_count(profile));
	g_autofree FrameId *frames = function_frames(profile);
	g_autofree guint32 *visit_of = huge_new0(guint32, profile_stack_count(profile));
	g_autofree StackId *path = g_new(StackId, profile_stack_count(profile));
	g_autofree guint32 *next = g_new(guint32, profile_sample_count(profile));
	guint32 *leaves = g_new(guint32, profile_sample_count(profile) + 1);

	builder->profile = profile;
	builder->text_of = text_of;
	builder->function_frames = frames;
	builder->function_of = function_of;
	builder->visit_of = visit_of;
	builder->path = path;
	builder->visit_count = builder->visit_room = 0;
	add_visit(builder, (Visit){0});

	g_autofree guint32 *first = chain_by_process(builder, next);

	for (guint32 process = 0, end = builder->nodes.length; process < end; process++) {
		if (first[process])
			builder->first_visit = visit_of[0] =
				add_visit(builder, (Visit){.node = process});
		for (guint32 i = first[process], done = 0; i--; i = next[i]) {
			if (done++ % FETCHED_TOGETHER == 0)
				fetch_stacks(builder, next, i + 1);

			const Sample *sample = profile_sample(profile, i);
			Visit *visit = visit_stack(builder, sample->stack);

			add_samples(visit, MAX(sample->count, 1));
			leaves[i] = visit->node
					    ? visit->node
					    : add_node(builder, 0, function_of_frame(builder, 0));
		}
	}
	if (with_sites)
		choose_sites(builder);
	g_clear_pointer(&builder->visits, g_free);
	return leaves;
}

int call_tree_compare_functions(const TreeFunction *left, const TreeFunction *right)
{
	int order = left->name == right->name ? 0 : strcmp(left->name, right->name);

	if (!order)
		order = strcmp(left->suffix, right->suffix);
	if (!order)
		order = strcmp(left->place, right->place);
	if (!order)
		order = ORDER(left->start_line, right->start_line)
				?: ORDER(left->line, right->line);
	return order ?: strcmp(left->file, right->file);
}

static int compare_functions(const void *a, const void *b, void *functions)
{
	return call_tree_compare_functions((TreeFunction *)functions + *(const guint32 *)a,
					   (TreeFunction *)functions + *(const guint32 *)b);
}

/*
 * Sorts the functions, which are few, and then deals out in that order the nodes that have
 * siblings. Sets each parent's first child, and gives each node's next sibling.
 */
static guint32 *link_siblings(const CallTree *tree, TrieNode *nodes)
{
	g_autofree guint32 *order = g_new(guint32, tree->function_count);
	g_autofree guint32 *first_alike = g_new0(guint32, tree->function_count);
	guint32 *next = huge_new0(guint32, tree->node_count);

	for (guint32 i = 0; i < tree->function_count; i++)
		order[i] = i;
	g_qsort_with_data(order, (int)tree->function_count, sizeof(*order), compare_functions,
			  tree->functions);
	/* Going backwards, a first child comes after any sibling has unlinked it. */
	for (guint32 i = tree->node_count; --i;) {
		if (nodes[nodes[i].parent].first_child == i)
			continue;
		nodes[nodes[i].parent].first_child = 0;
		next[i] = first_alike[nodes[i].key];
		first_alike[nodes[i].key] = i;
	}
	for (guint32 rank = tree->function_count; rank--;) {
		for (guint32 i = first_alike[order[rank]], alike; i; i = alike) {
			alike = next[i];
			next[i] = nodes[nodes[i].parent].first_child;
			nodes[nodes[i].parent].first_child = i;
		}
	}
	return next;
}

/* Gives each node's position in the tree. */
static guint32 *lay_out(CallTree *tree, const TreeBuilder *builder)
{
	TrieNode *nodes = builder->nodes.nodes;
	g_autofree guint32 *next_sibling = link_siblings(tree, nodes);
	guint32 *positions = huge_new0(guint32, tree->node_count);
	guint32 count = 1;

	tree->nodes = huge_new0(TreeNode, tree->node_count);
	tree->nodes[0].end = tree->node_count;
	for (guint32 at = nodes[0].first_child; at;) {
		guint32 parent = positions[nodes[at].parent];

		positions[at] = count;
		tree->nodes[count++] =
			(TreeNode){parent, nodes[at].key, tree->nodes[parent].depth + 1, 0,
				   at < builder->site_count ? builder->sites[at] : 0};
		if (nodes[at].first_child) {
			at = nodes[at].first_child;
			continue;
		}
		for (; at; at = nodes[at].parent) {
			tree->nodes[positions[at]].end = count;
			if (next_sibling[at])
				break;
		}
		at = next_sibling[at];
	}
	return positions;
}

static void move_leaves(guint32 *leaves, const Profile *profile, const guint32 *positions)
{
	for (guint32 i = 0; i < profile_sample_count(profile); i++)
		leaves[i] = positions[leaves[i]];
}

CallTree *call_tree_new(const Report *report, TreeMerge merge)
{
	g_autoptr(GHashTable) texts = g_hash_table_new(hash_text, g_str_equal);
	TreeBuilder builder = {.merge = merge, .texts = texts};
	CallTree *tree = g_new0(CallTree, 1);

	builder.spellings = tree->spellings = g_string_chunk_new(4096);
	interner_init(&builder.functions, sizeof(FunctionRecord),
		      G_STRUCT_OFFSET(FunctionRecord, function));
	trie_init(&builder.nodes);
	interner_add(&builder.functions, &(FunctionRecord){.function = {"all", "", no_suffix,
									KIND_PROCESS, .file = ""}});

	tree->profile = report->profile;
	tree->leaves = add_profile(&builder, report->profile, merge != MERGE_FOLDED);
	if (report->base)
		tree->base_leaves = add_profile(&builder, report->base, FALSE);
	tree->node_count = builder.nodes.length;
	tree->function_count = builder.functions.length;
	tree->functions = g_new(TreeFunction, tree->function_count);
	for (guint32 i = 0; i < tree->function_count; i++)
		tree->functions[i] =
			((FunctionRecord *)interner_at(&builder.functions, i))->function;

	g_autofree guint32 *positions = lay_out(tree, &builder);

	move_leaves(tree->leaves, report->profile, positions);
	if (report->base)
		move_leaves(tree->base_leaves, report->base, positions);
	interner_clear(&builder.functions);
	trie_clear(&builder.nodes);
	g_free(builder.sites);
	return tree;
}

void call_tree_free(CallTree *tree)
{
	if (!tree)
		return;
	g_free(tree->nodes);
	g_free(tree->functions);
	g_free(tree->leaves);
	g_free(tree->base_leaves);
	g_string_chunk_free(tree->spellings);
	g_free(tree);
}
