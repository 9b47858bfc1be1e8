/* SPDX-License-Identifier: (MIT OR GPL-2.0-only) */
/* One source's settings and state, and sampling at a bounded rate. */
#pragma once

#include "bpf/event_types.h"
#include "bpf/maps.h"

#define NANOSECONDS 1000000000ULL
#define MAX_PACE (1U << 20)
/* The importance of events that are all alike. */
#define PACE_ALIKE 1000

/* Set by userspace before the load. */
const volatile struct source_settings settings;

/* A map named own_... is not shared, and exists only for a source that asks for it. */
MAP(own_state, BPF_MAP_TYPE_PERCPU_ARRAY, __u32, struct source_state, 0);

MAP(own_sampler, BPF_MAP_TYPE_PROG_ARRAY, __u32, __u32, 0);

/*
 * A program that takes samples is reached through a stub, so that it can be replaced by a load with
 * more walkers: a perf event takes no second program. PowerPC allows a tail call only from a
 * program that calls no functions.
 */
#define SAMPLER(section, name, argument) \
	SEC(section) int name(void *context) \
	{ \
		bpf_tail_call(context, &own_sampler, 0); \
		return 0; \
	} \
	SEC(section) int name##_sampler(argument)

static __always_inline void *only_value(void *map)
{
	__u32 key = 0;

	return bpf_map_lookup_elem(map, &key);
}

/*
 * Picks an event with a chance of 1 in N and returns N, or else 0. N follows from the past alone,
 * so weights that are multiplied by it add up to the truth on average. An event that is more
 * important than the CPU's threshold is always picked. The threshold doubles whenever the second's
 * quota runs out, which grants a quarter more, and falls after a quiet second.
 */
__attribute__((noinline)) __u32 pace(__u64 importance)
{
	if (!settings.quota)
		return 1;

	struct source_state *state = only_value(&own_state);
	__u64 now = bpf_ktime_get_ns();

	if (!state)
		return 0;
	if (now - state->epoch > NANOSECONDS) {
		if (now - state->epoch > 2 * NANOSECONDS)
			state->threshold = 0;
		else if (state->kept <= settings.quota / 2)
			state->threshold /= state->kept < settings.quota / 16 ? 8 : 2;
		state->epoch = now;
		state->kept = 0;
	}

	__u64 odds = state->threshold / importance + 1;

	if (odds > MAX_PACE)
		odds = MAX_PACE;
	if (bpf_get_prandom_u32() % odds)
		return 0;
	if (++state->kept >= settings.quota) {
		state->kept -= settings.quota / 4 + 1;
		if (odds < MAX_PACE)
			state->threshold = 2 * state->threshold + PACE_ALIKE;
	}
	return odds;
}

/* How many events this one stands for, or 0. */
__attribute__((noinline)) __u64 pick_event(void)
{
	if (!settings.period)
		return pace(PACE_ALIKE);

	struct source_state *state = only_value(&own_state);

	if (!state || (settings.period > 1 && ++state->hits % settings.period))
		return 0;
	return settings.period * pace(PACE_ALIKE);
}
