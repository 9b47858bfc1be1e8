/*
 * The live sets of `heap` and `rss`, within one bound of memory, and their snapshots: one at the
 * end of a recording, and in the agent one for each window and one at each OOM kill.
 */
#pragma once

#include "collector/live_set.h"
#include "collector/services.h"

typedef struct Gauges Gauges;

Gauges *gauges_new(const Services *services);
/* Every origin that gauges_add() gave must have been let go. */
void gauges_free(Gauges *gauges);

/* Puts a sample's range in its live set. The caller gives the origin its stack, and unrefs it. */
Origin *gauges_add(Gauges *gauges, const SampleHead *head);
void gauges_apply(Gauges *gauges, const struct memory_change_record *record);
/* Drops a process's `heap`, which can no longer be kept up to date. */
void gauges_forget_heap(Gauges *gauges, const Process *process);

/* When the agent's next snapshots are, whether or not an event is a gauge. */
guint64 gauges_snapshot_due(const Gauges *gauges);
/* Call it at each tick, after draining the ring. */
void gauges_tick(Gauges *gauges);
/* Takes the last snapshots. */
void gauges_stop(Gauges *gauges, guint64 time);
/* As held_take_charge(). */
ResolvedStack *gauges_take_charge(Gauges *gauges, SampleHead *head);

typedef struct {
	guint64 kept;	   /* samples that went into a live set, and not to the output */
	guint64 delivered; /* samples of snapshots */
	guint64 thinned;   /* ranges that made room */
	guint64 unread;	   /* processes whose pages were never read */
} GaugeCounts;

GaugeCounts gauges_counts(const Gauges *gauges);
