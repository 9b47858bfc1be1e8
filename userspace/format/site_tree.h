/*
 * A call tree told apart by source line: what the viewer is given. Its functions are those of the
 * CallTree that it refines, and it has no nodes for processes, as the viewer chooses its own roots.
 */
#pragma once

#include "base/trie.h"
#include "format/call_tree.h"

/* A line of a function. Site 0 is the root's. */
typedef struct {
	const char *file; /* the profile's; or "" */
	guint32 function;
	guint32 line : 28, flags : 4; /* FrameFlags */
} CodeSite;

typedef struct {
	CallTree *calls;
	Interner sites;
	Trie nodes;		       /* keyed by site */
	GArray *call_nodes;	       /* by node: one of the CallTree's nodes for the same calls */
	guint32 *leaves, *base_leaves; /* by sample */
} SiteTree;

/* It borrows from the report's profiles. */
SiteTree *site_tree_new(const Report *report);
void site_tree_free(SiteTree *tree);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(SiteTree, site_tree_free)

static inline const CodeSite *site_tree_site(const SiteTree *tree, guint32 index)
{
	return interner_at(&tree->sites, index);
}
