/* How often the collector wakes, how long a sample waits, and who gets how much memory. */
#pragma once

#include "collector/collector.h"
#include "jit/shared.h"

typedef struct {
	gint64 tick;
	guint follow_ups; /* how often between two ticks a worker's answers are acted on */
	/* Each from when the sample left the ring. */
	struct {
		guint64 runtime, rules, debug_names, any_names;
	} deadlines;
	JitDeadlines jit_deadlines;
	struct {
		gsize total; /* from which the BPF maps' sizes follow */
		gsize objects, runtimes, jit, queue, live_sets;
	} memory;
	/* Events that have no rate of their own are given one. Otherwise their bursts get room. */
	gboolean bounds_rates;
} Policy;

Policy policy_of(const CollectorConfig *config);
