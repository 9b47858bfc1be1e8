/* SPDX-License-Identifier: (MIT OR GPL-2.0-only) */
/* Samples on a perf event, with the growth of other counters. */
#pragma once

#include "bpf/family.h"
#include "bpf/sample.h"
#include "bpf/timer.h"

#define SCALE_SHIFT 10
#define THROTTLED (~0ULL)

/* struct bpf_perf_event_data, whose first member is the CPU's own set of registers. */
struct perf_context {
	__u64 registers[PERF_CONTEXT_REGISTERS];
	__u64 period, address;
};

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)
struct hw_perf_event {
	__u64 interrupts, sample_period;
};

struct perf_event {
	struct hw_perf_event hw;
};

/* What a context really points to. */
struct bpf_perf_event_data_kern {
	struct perf_event *event;
};
#pragma clang attribute pop

/* MAX_COUNTERS for each CPU. */
MAP(own_counters, BPF_MAP_TYPE_PERF_EVENT_ARRAY, __u32, __u32, 0);

/* What a counter has counted since this CPU's last sample, had it been running all along. */
WALK_FUNCTION __u64 counter_growth(__u32 number)
{
	if (!settings.counter_count)
		return 0;

	struct source_state *state = only_value(&own_state);
	struct bpf_perf_event_value now;

	if (!state || bpf_perf_event_read_value(&own_counters,
						bpf_get_smp_processor_id() * MAX_COUNTERS + number,
						&now, sizeof(now)))
		return 0;

	struct reading *last = &state->readings[number % MAX_COUNTERS];

	if (now.counter < last->count) /* it has been opened anew */
		*last = (struct reading){0};

	__u64 growth = now.counter - last->count;
	__s64 enabled = now.enabled - last->enabled, running = now.running - last->running;

	/* The time that it has spent waiting for its turn goes to the next reading. */
	if (!growth && running <= 0)
		return 0;
	*last = (struct reading){now.counter, now.enabled, now.running};
	if (running <= 0 || enabled <= running)
		return growth;
	return growth * (((__u64)enabled << SCALE_SHIFT) / (__u64)running) >> SCALE_SHIFT;
}

WALK_FUNCTION int read_counters(__u32 slot)
{
	struct scratch *scratch = scratch_of(slot);

	for (__u32 i = 0; scratch && i < MAX_COUNTERS && i < settings.counter_count; i++)
		scratch->record.counters[i] = counter_growth(i);
	return 0;
}

/* An event that fires too often is stopped until the next tick, and only a perf ring is told. */
static __always_inline void note_throttling(struct perf_context *context)
{
	struct tally *tally = own_tally();

	if (tally && BPF_CORE_READ((struct bpf_perf_event_data_kern *)context, event,
				   hw.interrupts) == THROTTLED)
		tally->throttled++;
}

WALK_FUNCTION __u64 weigh_tick(__u64 count, __u64 period)
{
	if (!settings.timer_period)
		return 0;

	struct source_state *state = only_value(&own_state);

	return state && period ? timer_tick(&state->timer, count, period, settings.timer_period,
					    settings.timer_is_partial)
			       : 0;
}

static __always_inline __u64 weigh_overflow(struct perf_context *context)
{
	struct bpf_perf_event_value now;

	if (!settings.timer_period)
		return context->period;
	if (bpf_perf_prog_read_value((void *)context, &now, sizeof(now)))
		return settings.timer_period;
	return weigh_tick(now.counter, BPF_CORE_READ((struct bpf_perf_event_data_kern *)context,
						     event, hw.sample_period));
}

/* The idle task has work only while it serves an interrupt. */
static __always_inline int is_idle(const struct perf_context *context)
{
	return !bpf_get_current_pid_tgid() &&
	       is_on_own_stack((struct task_struct *)bpf_get_current_task(),
			       context->registers[PERF_CONTEXT_SP]);
}

/* The kernel runs at most one perf event's program on a CPU at a time, so they share its slot. */
SAMPLER("perf_event", on_perf_event, struct perf_context *context)
{
	__u32 slot = bpf_get_smp_processor_id();
	__u64 weight = weigh_overflow(context);

	note_throttling(context);
	if (!is_followed(bpf_get_current_task()) || is_idle(context))
		return 0;

	__u64 odds = pick_event();
	int thinning = odds ? sample_admit(1) : -1;

	if (thinning < 0)
		return 0;

	struct scratch *scratch = sample_begin(context, slot, weight * odds, thinning);

	/* Even for an excluded process, whose share must not go to the next. */
	if (settings.counter_count)
		read_counters(slot);
	if (scratch) {
		mend_kernel_chain(slot, context->registers[KERNEL_CHAIN_REGISTER]);
		sample_send(scratch, slot);
	}
	return 0;
}
