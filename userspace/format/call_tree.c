#include "format/call_tree.h"

#include <string.h>

#include "base/interner.h"

#define UNKNOWN "[unknown]"

typedef struct {
	const char *name, *place, *suffix; /* equal texts are one pointer here */
	guint64 kind;
	TreeFunction function; /* not part of the key */
} FunctionRecord;

typedef struct {
	guint32 parent, function;
	guint32 first_child, next_sibling, next_alike, position;
	FrameId site;
	guint64 site_samples;
} NodeRecord;

/* A stack of one profile, under one process. */
typedef struct {
	guint32 process;
	StackId stack;
	guint32 caller, node;
	guint64 samples;
} Visit;

typedef struct {
	TreeMerge merge;
	gboolean by_name;
	GHashTable *texts;
	Interner functions, nodes;

	/* For the profile that is being added. */
	const Profile *profile;
	const char **text_of;
	guint32 *function_of;
	Interner visits;
} Builder;

static const char no_suffix[] = "", kernel_suffix[] = "_[k]", jit_suffix[] = "_[j]",
		  inlined_suffix[] = "_[i]";

const char *kind_name(guint kind)
{
	static const char *const names[] = {
		[FRAME_NATIVE] = "native",
		[FRAME_KERNEL] = "kernel",
		[FRAME_JIT] = "jit",
		[FRAME_MARKER] = "marker",
		[FRAME_PYTHON] = "python",
		[FRAME_JAVA] = "java",
		[FRAME_JAVASCRIPT] = "javascript",
		[KIND_PROCESS] = "process",
	};

	return names[kind];
}

static const char *shared_text(Builder *builder, const char *text)
{
	const char *known = g_hash_table_lookup(builder->texts, text);

	if (!known)
		g_hash_table_add(builder->texts, (char *)text);
	return known ? known : text;
}

static const char *shared_string(Builder *builder, StringId id)
{
	if (!builder->text_of[id])
		builder->text_of[id] = shared_text(builder, profile_string(builder->profile, id));
	return builder->text_of[id];
}

static guint32 add_function(Builder *builder, TreeFunction function)
{
	FunctionRecord record = {.name = function.name, .function = function};

	if (builder->merge == MERGE_FOLDED) {
		record.suffix = function.suffix;
	} else if (builder->by_name) {
		record.kind = function.kind == FRAME_KERNEL;
	} else {
		record.place = function.place;
		record.kind = function.kind;
	}
	return interner_add(&builder->functions, &record);
}

static const char *suffix_of(const Frame *frame)
{
	if (frame->flags & FRAME_INLINED)
		return inlined_suffix;
	if (frame->kind == FRAME_KERNEL)
		return kernel_suffix;
	return frame->kind == FRAME_JIT || frame->flags & FRAME_COMPILED ? jit_suffix : no_suffix;
}

static guint32 function_of_frame(Builder *builder, FrameId id)
{
	const Frame *frame = profile_frame(builder->profile, id);

	if (!builder->function_of[id]) {
		gboolean by_file = frame->kind > FRAME_MARKER || !frame->module;
		TreeFunction function = {
			frame->name ? shared_string(builder, frame->name)
				    : shared_text(builder, UNKNOWN),
			shared_string(builder, by_file ? frame->file : frame->module),
			suffix_of(frame), frame->kind};

		builder->function_of[id] = add_function(builder, function);
	}
	return builder->function_of[id];
}

static guint32 add_node(Builder *builder, guint32 parent, guint32 function)
{
	return interner_add(&builder->nodes, &(NodeRecord){.parent = parent, .function = function});
}

static Visit *visit_at(const Builder *builder, guint32 index)
{
	return interner_at(&builder->visits, index);
}

/* Climbs only until it meets a stack that has been seen, so each is merged once. */
static Visit *visit_stack(Builder *builder, guint32 process, StackId stack)
{
	guint32 first = builder->visits.length, known;

	for (;; stack = profile_stack(builder->profile, stack).caller) {
		guint32 before = builder->visits.length;

		known = interner_add(&builder->visits,
				     &(Visit){.process = process, .stack = stack, .node = process});
		if (known < before || !stack)
			break;
	}
	for (guint32 i = builder->visits.length; i-- > first;) {
		Visit *visit = visit_at(builder, i);

		if (!visit->stack)
			continue;

		FrameId frame = profile_stack(builder->profile, visit->stack).frame;

		visit->caller = known;
		visit->node = add_node(builder, visit_at(builder, known)->node,
				       function_of_frame(builder, frame));
		known = i;
	}
	return visit_at(builder, known);
}

/* A stack passes its samples to its caller once all of its own callees have done so. */
static void choose_sites(Builder *builder)
{
	guint32 count = builder->visits.length;
	g_autofree guint32 *waiting = g_new0(guint32, count + 1);

	for (guint32 i = 0; i < count; i++)
		if (visit_at(builder, i)->stack)
			waiting[visit_at(builder, i)->caller]++;
	for (guint32 i = 0; i < count; i++) {
		for (guint32 at = i; !waiting[at] && visit_at(builder, at)->stack;) {
			const Visit *visit = visit_at(builder, at);
			NodeRecord *node = interner_at(&builder->nodes, visit->node);

			if (visit->samples > node->site_samples) {
				node->site_samples = visit->samples;
				node->site = profile_stack(builder->profile, visit->stack).frame;
			}
			waiting[at] = G_MAXUINT32;
			at = visit->caller;
			visit_at(builder, at)->samples += visit->samples;
			waiting[at]--;
		}
	}
}

static guint32 add_process(Builder *builder, const char *name)
{
	TreeFunction function = {shared_text(builder, name), "", no_suffix, KIND_PROCESS};

	return *name ? add_node(builder, 0, add_function(builder, function)) : 0;
}

/* Gives each sample's leaf. */
static guint32 *add_profile(Builder *builder, const Profile *profile, gboolean with_sites)
{
	g_autofree const char **text_of = g_new0(const char *, profile_string_count(profile));
	g_autofree guint32 *function_of = g_new0(guint32, profile_frame_count(profile));
	g_autofree guint32 *process_of = g_new0(guint32, profile_labels_count(profile));
	guint32 *leaves = g_new(guint32, profile_sample_count(profile) + 1);

	builder->profile = profile;
	builder->text_of = text_of;
	builder->function_of = function_of;
	interner_init(&builder->visits, sizeof(Visit), G_STRUCT_OFFSET(Visit, caller));
	for (guint32 i = 0; i < profile_sample_count(profile); i++) {
		const Sample *sample = profile_sample(profile, i);
		guint32 *process = &process_of[sample->labels];

		if (!*process)
			*process = add_process(
				builder, profile_label(profile, sample->labels, LABEL_PROCESS));

		Visit *visit = visit_stack(builder, *process, sample->stack);

		visit->samples += MAX(sample->count, 1);
		leaves[i] = visit->node ? visit->node
					: add_node(builder, 0, function_of_frame(builder, 0));
	}
	if (with_sites)
		choose_sites(builder);
	interner_clear(&builder->visits);
	return leaves;
}

static int compare_functions(const void *a, const void *b, void *functions)
{
	const TreeFunction *left = (TreeFunction *)functions + *(const guint32 *)a;
	const TreeFunction *right = (TreeFunction *)functions + *(const guint32 *)b;
	int order = left->name == right->name ? 0 : strcmp(left->name, right->name);

	if (!order)
		order = strcmp(left->suffix, right->suffix);
	return order ? order : strcmp(left->place, right->place);
}

/* Sorts the functions, which are few, and then deals out the nodes in that order. */
static void link_siblings(const CallTree *tree, NodeRecord *records)
{
	g_autofree guint32 *order = g_new(guint32, tree->function_count);
	g_autofree guint32 *first_alike = g_new0(guint32, tree->function_count);

	for (guint32 i = 0; i < tree->function_count; i++)
		order[i] = i;
	g_qsort_with_data(order, (int)tree->function_count, sizeof(*order), compare_functions,
			  tree->functions);
	for (guint32 i = 1; i < tree->node_count; i++) {
		records[i].next_alike = first_alike[records[i].function];
		first_alike[records[i].function] = i;
	}
	for (guint32 rank = tree->function_count; rank--;) {
		for (guint32 i = first_alike[order[rank]]; i; i = records[i].next_alike) {
			records[i].next_sibling = records[records[i].parent].first_child;
			records[records[i].parent].first_child = i;
		}
	}
}

static void lay_out(CallTree *tree, NodeRecord *records)
{
	guint32 count = 1;

	tree->nodes = g_new0(TreeNode, tree->node_count);
	tree->nodes[0].end = tree->node_count;
	for (guint32 at = records[0].first_child; at;) {
		guint32 parent = records[records[at].parent].position;

		records[at].position = count;
		tree->nodes[count++] =
			(TreeNode){parent, records[at].function, tree->nodes[parent].depth + 1, 0,
				   records[at].site};
		if (records[at].first_child) {
			at = records[at].first_child;
			continue;
		}
		for (; at; at = records[at].parent) {
			tree->nodes[records[at].position].end = count;
			if (records[at].next_sibling)
				break;
		}
		at = records[at].next_sibling;
	}
}

static void move_leaves(guint32 *leaves, const Profile *profile, const NodeRecord *records)
{
	for (guint32 i = 0; i < profile_sample_count(profile); i++)
		leaves[i] = records[leaves[i]].position;
}

CallTree *call_tree_new(const Report *report, TreeMerge merge)
{
	g_autoptr(GHashTable) texts = g_hash_table_new(g_str_hash, g_str_equal);
	Builder builder = {.merge = merge, .by_name = report->base != NULL, .texts = texts};
	CallTree *tree = g_new0(CallTree, 1);

	interner_init(&builder.functions, sizeof(FunctionRecord),
		      G_STRUCT_OFFSET(FunctionRecord, function));
	interner_init(&builder.nodes, sizeof(NodeRecord), G_STRUCT_OFFSET(NodeRecord, first_child));
	interner_add(&builder.functions,
		     &(FunctionRecord){.function = {"all", "", no_suffix, KIND_PROCESS}});
	add_node(&builder, 0, 0);

	tree->profile = report->profile;
	tree->leaves = add_profile(&builder, report->profile, merge == MERGE_FUNCTIONS);
	if (report->base)
		tree->base_leaves = add_profile(&builder, report->base, FALSE);
	tree->node_count = builder.nodes.length;
	tree->function_count = builder.functions.length;
	tree->functions = g_new(TreeFunction, tree->function_count);
	for (guint32 i = 0; i < tree->function_count; i++)
		tree->functions[i] =
			((FunctionRecord *)interner_at(&builder.functions, i))->function;

	NodeRecord *records = interner_at(&builder.nodes, 0);

	link_siblings(tree, records);
	lay_out(tree, records);
	move_leaves(tree->leaves, report->profile, records);
	if (report->base)
		move_leaves(tree->base_leaves, report->base, records);
	interner_clear(&builder.functions);
	interner_clear(&builder.nodes);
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
	g_free(tree);
}

gint64 *call_tree_self(const CallTree *tree, const Measure *measure)
{
	gint64 *self = g_new0(gint64, tree->node_count);

	if (!measure)
		return self;

	const Profile *profile = measure->profile;
	const guint32 *leaves = profile == tree->profile ? tree->leaves : tree->base_leaves;

	for (guint32 i = 0; i < profile_sample_count(profile); i++)
		self[leaves[i]] += measure_value(measure, profile_sample(profile, i));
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
	g_autofree gint64 *values = call_tree_self(tree, measure);
	g_autofree guint32 *counted_until = g_new0(guint32, tree->function_count);

	for (guint32 i = 0; i < tree->node_count; i++)
		functions[tree->nodes[i].function].self += values[i];
	call_tree_accumulate(tree, values);
	for (guint32 i = 0; i < tree->node_count; i++) {
		const TreeNode *node = &tree->nodes[i];

		if (i >= counted_until[node->function]) {
			functions[node->function].total += values[i];
			counted_until[node->function] = node->end;
		}
	}
	return functions;
}
