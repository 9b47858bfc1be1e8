/* SPDX-License-Identifier: (MIT OR GPL-2.0-only) */
/*
 * Calls the walkers of a process's runtimes. For each row of runtimes.h, runtime/NAME.h defines:
 *
 *   NAME_walk()       emits the frames that an interpreter keeps off the stack
 *   NAME_step()       emits the current frame, in code that it claims, and moves to the caller
 *   NAME_note_rest()  after a miss, emits what will have changed when userspace finishes the walk
 */
#pragma once

#include "bpf/claims.h"
#include "bpf/scratch.h"
#include "walkers.h"

/* Takes the place of the walkers that a load leaves out: see userspace/capture/pruning.h. */
WALK_FUNCTION int absent_walker(__u32 slot)
{
	(void)slot;
	return WALK_NO_RULES;
}

#define CALL_IF_IN_HAND(function, its_kind) \
	if (WALK_HAS(its_kind) && walk->runtime.kind == (its_kind)) \
		return function(slot);
#define CALL_WALK(name, kind, frame_kind) CALL_IF_IN_HAND(name##_walk, kind)
#define CALL_STEP(name, kind, frame_kind) CALL_IF_IN_HAND(name##_step, kind)
#define CALL_NOTE_REST(name, kind, frame_kind) CALL_IF_IN_HAND(name##_note_rest, kind)

/* While a runtime's walker is still being loaded, userspace steps its frames. */
static __always_inline int runtime_step(__u32 slot, const struct walk *walk, __u32 claimant)
{
	if (!WALK_HAS_ANY)
		return WALK_NO_RULES;
	if (walk->in_hand != claimant && walk_take_up(slot, claimant))
		return WALK_TOO_DEEP;
	RUNTIMES(CALL_STEP)
	return WALK_NO_RULES;
}

static __always_inline int runtime_walk_side(__u32 slot, const struct walk *walk)
{
	RUNTIMES(CALL_WALK)
	return 0;
}

static __always_inline int runtime_note_rest(__u32 slot, const struct walk *walk)
{
	RUNTIMES(CALL_NOTE_REST)
	return 0;
}

/* Takes up each runtime that has `flag`, which is RUNTIME_WALKS_SIDE or RUNTIME_NOTES_REST. */
static __always_inline void runtimes_call(__u32 slot, struct walk *walk, __u32 flag)
{
	if (!WALK_HAS_ANY || !(walk->flags & flag))
		return;
#pragma clang loop unroll(disable)
	for (__u32 i = 0; i < PROCESS_RUNTIMES; i++) {
		__u64 at = i;

		/* A verifier that cannot bound it by the loop checks the whole program again. */
		PIN(at);
		if (at >= PROCESS_RUNTIMES || !walk->runtimes[at].kind)
			break;
		walk->in_hand = 0;
		if (!(walk->runtimes[at].flags & flag) || walk_take_up(slot, i + 1))
			continue;
		if (flag == RUNTIME_WALKS_SIDE)
			runtime_walk_side(slot, walk);
		else
			runtime_note_rest(slot, walk);
	}
	walk->in_hand = 0;
}
