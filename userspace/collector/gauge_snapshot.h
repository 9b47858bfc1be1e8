/* What live sets held at one moment, on its way to become samples of a gauge. */
#pragma once

#include "collector/live_set.h"

typedef struct GaugeSnapshot GaugeSnapshot;

GaugeSnapshot *gauge_snapshot_new(guint source, guint64 time, gint64 wall);
void gauge_snapshot_free(GaugeSnapshot *snapshot);

/* What is known of a process beside its live set. */
typedef struct {
	const SampleHead *head; /* of any of its samples */
	const guint64 *total;	/* the kernel's, which its samples then add up to; or NULL */
	gboolean is_oom_killed;
} SnapshotSubject;

void gauge_snapshot_add(GaugeSnapshot *snapshot, const LiveSet *set,
			const SnapshotSubject *subject);

/* Whether all of its stacks have come. */
gboolean gauge_snapshot_is_ready(GaugeSnapshot *snapshot);
/* Then: its next sample, with ranges of one stack added up, or NULL. As held_take_charge(). */
ResolvedStack *gauge_snapshot_take(GaugeSnapshot *snapshot, SampleHead *head);
