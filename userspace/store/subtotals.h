/*
 * One file's samples, added up by their stored stack and their group. A day's totals do not fit in
 * any cache, and one file's do.
 */
#pragma once

#include "base/interner.h"
#include "store/stacks.h"

typedef struct {
	StackId stack;
	guint32 group;
	gint64 weight;
	guint64 count;
} Subtotal;

typedef struct {
	Interner groups; /* Samples in the target's ids, without stack or weight */
	GArray *sums;
	/* Most stacks have one group. Without stacks, the group is the key. */
	IdMap first;	 /* a key's first sum */
	Interner others; /* the rest, by stack and group */
	gboolean with_stacks;
	gboolean is_thinned; /* empty sums are left out */
} Subtotals;

void subtotals_init(Subtotals *subtotals, gboolean with_stacks);
void subtotals_clear(Subtotals *subtotals);

/* A number for the sample's labels, pid, tid and event. */
guint32 subtotals_group(Subtotals *subtotals, const Sample *sample);

/* For subtotals_add(): a sum that is new, or not its key's first. */
Subtotal *subtotals_find(Subtotals *subtotals, guint32 key, StackId stack, guint32 group);

static inline Subtotal *subtotals_first(const Subtotals *subtotals, guint32 key)
{
	return id_map_has(&subtotals->first, key)
		       ? &g_array_index(subtotals->sums, Subtotal,
					id_map_get(&subtotals->first, key))
		       : NULL;
}

static inline void subtotals_add(Subtotals *subtotals, Subtotal added)
{
	guint32 key = subtotals->with_stacks ? added.stack : added.group;
	Subtotal *sum = subtotals_first(subtotals, key);

	if (!sum || sum->group != added.group)
		sum = subtotals_find(subtotals, key, added.stack, added.group);
	if (__builtin_add_overflow(sum->weight, added.weight, &sum->weight))
		sum->weight = added.weight < 0 ? -G_MAXINT64 : G_MAXINT64;
	sum->count += added.count;
}

/* The sum with this number, with its stored stack. */
Sample subtotals_at(const Subtotals *subtotals, guint32 number);
/* Forgets the sums, and keeps the groups. */
void subtotals_restart(Subtotals *subtotals);

/* Adds the sums to the copier's target. */
void subtotals_pass_on(const Subtotals *subtotals, StackCopier *copier);
