/* SPDX-License-Identifier: (MIT OR GPL-2.0-only) */
/* What a timer's tick weighs. */
#pragma once

#include "bpf/event_types.h"

/* A timer that is later than this was held up by a hypervisor, whose time is not the task's. */
#define LONGEST_DELAY 2000000ULL

/*
 * Takes a tick at `count` on the event's clock, and returns its weight. A timer that fires late
 * skips the periods that it has missed, so the tick stands for them too. Userspace varies the real
 * `period` around `weight`, and steers it by what is owed. A partial timer skips ticks on purpose.
 */
static inline __attribute__((always_inline)) __u64
timer_tick(struct timer_state *timer, __u64 count, __u64 period, __u64 weight, int is_partial)
{
	/* A timer that has been opened anew counts from 0. */
	__u64 passed = count >= timer->count ? count - timer->count : count, periods = 1;
	__s64 due = (__s64)passed + timer->late;
	/* Setting the period starts the timer afresh, and part of the old one is lost. */
	int is_new = period != timer->period;

	if (!is_partial && passed > period * (1 + is_new) + LONGEST_DELAY) {
		passed = period;
		due = (__s64)period;
	}
	if ((!is_new || is_partial) && due > (__s64)period)
		periods = ((__u64)due + period / 8) / period;
	/* A tick can be nearly a period late and skip none. The next one, which is early, evens
	 * that out. */
	timer->late = is_new ? 0 : due - (__s64)(periods * period);
	timer->owed += (__s64)(passed - periods * weight);
	timer->ticks++;
	timer->count = count;
	timer->period = period;
	return (is_partial ? 1 : periods) * weight;
}
