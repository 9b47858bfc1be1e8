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
	Interner sums;
	/* The sum that was last added to, by stack, as most have one group; without stacks, by
	 * group. */
	IdMap latest;
	gboolean with_stacks;
} Subtotals;

void subtotals_init(Subtotals *subtotals, gboolean with_stacks);
void subtotals_clear(Subtotals *subtotals);

/* A number for the sample's labels, pid, tid and event. */
guint32 subtotals_group(Subtotals *subtotals, const Sample *sample);

/* For subtotals_add(). */
Subtotal *subtotals_find(Subtotals *subtotals, StackId stack, guint32 group);

static inline void subtotals_add(Subtotals *subtotals, Subtotal added)
{
	guint32 key = subtotals->with_stacks ? added.stack : added.group;
	Subtotal *sum = NULL;

	if (id_map_has(&subtotals->latest, key))
		sum = (Subtotal *)subtotals->sums.records + id_map_get(&subtotals->latest, key);
	if (!sum || sum->group != added.group)
		sum = subtotals_find(subtotals, added.stack, added.group);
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
