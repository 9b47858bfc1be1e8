#include "collector/stats.h"

#include "collector/jit_frames.h"
#include "collector/tracker.h"

void stats_sheet_clear(StatsSheet *sheet)
{
	g_clear_pointer(&sheet->unnamed_info, g_array_unref);
	g_clear_pointer(&sheet->unnamed, g_array_unref);
}

static Counters gather_unnamed(StatsSheet *sheet, const Services *services,
			       const EmitCounts *emitted)
{
	static const CounterInfo own[] = {UNNAMED(COUNTER_INFO)};
	const Counters parts[] = {{own, emitted->unnamed, UNNAMED_COUNT},
				  objects_counters(services->objects),
				  jit_frames_counters(services->jit)};

	stats_sheet_clear(sheet);
	sheet->unnamed_info = g_array_new(FALSE, FALSE, sizeof(CounterInfo));
	sheet->unnamed = g_array_new(FALSE, FALSE, sizeof(guint64));
	for (gsize i = 0; i < G_N_ELEMENTS(parts); i++) {
		g_array_append_vals(sheet->unnamed_info, parts[i].info, parts[i].length);
		g_array_append_vals(sheet->unnamed, parts[i].values, parts[i].length);
	}
	return (Counters){(const CounterInfo *)sheet->unnamed_info->data,
			  (const guint64 *)sheet->unnamed->data, sheet->unnamed->len};
}

void stats_sheet_fill(StatsSheet *sheet, const Services *services, const Queue *queue,
		      const Emitter *emitter)
{
	static const CounterInfo losses[] = {LOSSES(COUNTER_INFO)};
	static const CounterInfo truncations[] = {TRUNCATIONS(COUNTER_INFO)};
	static const CounterInfo overloads[] = {OVERLOADS(COUNTER_INFO)};
	const EmitCounts *emitted = emitter_counts(emitter);
	QueueCounts queued = queue_counts(queue);
	TrackerCounts tracked = tracker_counts(services->tracker);
	CaptureUsage usage = capture_usage(services->capture);
	struct tally tally = capture_tally(services->capture);
	guint64 taken = tally.taken + queued.found + emitted->repeated - queued.gauges.kept;
	guint64 accounted = emitted->delivered + queued.idle;

	sheet->lost[LOST_THINNED] = tally.thinned;
	sheet->lost[LOST_CROWDED] = tally.crowded;
	sheet->lost[LOST_WAIT_END] = queued.unended;
	sheet->lost[LOST_RING_FULL] = tally.ring_full;
	sheet->lost[LOST_BUSY] = tally.busy;
	sheet->lost[LOST_EXCLUDED] = tally.excluded + queued.excluded;
	for (guint i = 0; i < LOSS_COUNT; i++)
		accounted += sheet->lost[i];
	sheet->overload[OVERLOAD_SHORT_COPY] = tally.shortened;
	sheet->overload[OVERLOAD_THROTTLED] = tally.throttled;
	sheet->overload[OVERLOAD_BACKLOG] = queued.hurried;
	sheet->overload[OVERLOAD_EVENTS] = tracked.event_gaps;
	sheet->overload[OVERLOAD_STALLS] = stall_guard_stalls(services->guard);
	sheet->overload[OVERLOAD_LIVE_SET] = queued.gauges.thinned;
	sheet->overload[OVERLOAD_UNREAD_PAGES] = queued.gauges.unread;
	sheet->overload[OVERLOAD_UNSEEN_HEAP] = unseen_heaps_count(services->unseen_heaps);
	sheet->overload[OVERLOAD_RULES] = usage.rule_evictions;
	sheet->overload[OVERLOAD_PROCESSES] = tracked.evictions;
	sheet->stats = (CollectorStats){
		.taken = taken,
		.delivered = emitted->delivered,
		.waiting = taken - MIN(taken, accounted),
		.idle = queued.idle,
		.with_user_stack = emitted->with_user_stack,
		.whole = emitted->whole,
		.walked_in_kernel = emitted->walked_in_kernel,
		.bpf_nanoseconds = tally.nanoseconds,
		.bpf_samples = taken + queued.gauges.kept - MIN(queued.gauges.delivered, taken),
		.lost = {losses, sheet->lost, LOSS_COUNT},
		.truncated = {truncations, emitted->truncated, TRUNCATION_COUNT},
		.unnamed = gather_unnamed(sheet, services, emitted),
		.overload = {overloads, sheet->overload, OVERLOAD_COUNT},
		.map_bytes = usage.map_bytes,
		.processes = tracked.processes,
		.kernel_processes = tracked.kernel_processes,
		.rule_chunks = usage.rule_chunks,
		.coverage = capture_coverage(services->capture),
		.problem = capture_problem(services->capture) ?: objects_problem(services->objects),
	};
}
