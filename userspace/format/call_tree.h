/*
 * A report's stacks merged by function, under a node for each process name. A base shares the tree
 * with its profile. Node 0 is the root; the rest follow depth first, siblings in order of name.
 * The tree borrows from the profiles.
 */
#pragma once

#include "format/measure.h"
#include "profile/function.h"
#include "runtime/languages.h"

typedef enum {
	/* As profile/function.h tells them apart. A base should have been lined up first. */
	MERGE_FUNCTIONS,
	/* By function and source line: each TreeFunction is one line of a function. */
	MERGE_LINES,
	/* By what a folded line shows: the spelling, which becomes the name, and its suffix. */
	MERGE_FOLDED,
} TreeMerge;

typedef struct {
	const char *name;
	const char *place;  /* the binary or, for a language's function, the source file */
	const char *suffix; /* with MERGE_FOLDED: "_[k]", "_[j]", "_[i]" or "" */
	guint kind;
	const char *file;    /* the source file, or "" */
	guint32 start_line;  /* or 0 */
	guint32 line;	     /* with MERGE_LINES, where it is known */
	gboolean is_runtime; /* one of its frames has FRAME_RUNTIME */
} TreeFunction;

typedef struct {
	guint32 parent, function, depth;
	guint32 end;  /* the first node after this one's descendants */
	FrameId site; /* of the profile's frames merged here, the one in most samples; or 0 */
} TreeNode;

typedef struct {
	TreeNode *nodes;
	TreeFunction *functions;
	guint32 node_count, function_count;
	const Profile *profile;
	guint32 *leaves, *base_leaves; /* by sample */
	GStringChunk *spellings;
} CallTree;

CallTree *call_tree_new(const Report *report, TreeMerge merge);
void call_tree_free(CallTree *tree);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CallTree, call_tree_free)

/* The order of siblings. */
int call_tree_compare_functions(const TreeFunction *left, const TreeFunction *right);

/* A new array of the value of the samples that end at each node; all zeroes if `measure` is NULL.
 */
gint64 *call_tree_self(const CallTree *tree, const Measure *measure);
/* Adds each node's descendants to it. */
void call_tree_accumulate(const CallTree *tree, gint64 *values);

typedef struct {
	gint64 self;  /* of the samples that it owns: see format/owners.h */
	gint64 total; /* a recursive function counts once a sample */
} FunctionValue;

/* A new array, by function. */
FunctionValue *call_tree_function_values(const CallTree *tree, const Measure *measure);
