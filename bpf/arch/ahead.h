/* SPDX-License-Identifier: (MIT OR GPL-2.0-only) */
/*
 * With a link register and no rules, the instructions ahead tell where the return address is: code
 * that is about to return has it in the register, and code that is about to call has saved it.
 * Every path from an instruction agrees, so one is enough.
 */
#pragma once

#include "bpf/walk.h"

#ifdef __bpf__
#include "bpf/kernel.h"
#endif

#define AHEAD_INSTRUCTIONS 192

enum ahead {
	/* What holds where the reading began. Of each pair, the first that is found counts. */
	AHEAD_FRAME = 1,
	AHEAD_NO_FRAME = 2,
	AHEAD_SAVED = 4,
	AHEAD_IN_LINK = 8,

	AHEAD_END = 16,
	AHEAD_BRANCH = 32, /* the jump depends on a condition */
	AHEAD_LOOPED = 64,
	AHEAD_KERNEL = 128,
};

#define AHEAD_CALL (AHEAD_FRAME | AHEAD_SAVED)
#define AHEAD_LEAF (AHEAD_NO_FRAME | AHEAD_IN_LINK)

/* The CPU's header supplies this: what an instruction shows, and how far it jumps. */
WALK_INLINE __u32 ahead_decode(struct walk *walk, __u64 pc, __u32 state, __s32 *jump);

/* Leaves zeros if it fails. */
WALK_INLINE void ahead_fetch(struct walk *walk, void *buffer, __u32 size, __u64 address,
			     __u32 state)
{
#ifdef __bpf__
	if (state & AHEAD_KERNEL) {
		bpf_probe_read_kernel(buffer, size, (const void *)address);
		return;
	}
#endif
	(void)state;
	walk_read(walk, buffer, size, address);
}

WALK_INLINE __u32 ahead_word(struct walk *walk, __u64 address, __u32 state)
{
	__u32 word = 0;

	ahead_fetch(walk, &word, sizeof(word), address, state);
	return word;
}

/* The signed count of instructions in `bits` bits of a word from bit `low` up, as bytes. */
WALK_INLINE __s32 ahead_distance(__u32 word, __u32 low, __u32 bits)
{
	return ((__s32)(word << (32 - low - bits)) >> (32 - bits)) * 4;
}

/* Returns the new state, and above it the distance to the next instruction. */
WALK_FUNCTION __u64 ahead_step(walk_handle handle, __u64 pc, __u32 state)
{
	struct walk *walk = walk_of(handle);
	__s32 jump = 4;
	__u32 found = walk ? ahead_decode(walk, pc, state, &jump) : AHEAD_END;

	/* After a jump back, try the other way at each branch: it may lead out of a loop. */
	if (found & AHEAD_BRANCH && (jump <= 0 || !(state & AHEAD_LOOPED)))
		jump = 4;
	if (jump < 0)
		state ^= AHEAD_LOOPED;
	if (!(state & (AHEAD_FRAME | AHEAD_NO_FRAME)))
		state |= found & (AHEAD_FRAME | AHEAD_NO_FRAME);
	if (!(state & (AHEAD_SAVED | AHEAD_IN_LINK)))
		state |= found & (AHEAD_SAVED | AHEAD_IN_LINK);
	if (found & AHEAD_END ||
	    (state & (AHEAD_FRAME | AHEAD_NO_FRAME) && state & (AHEAD_SAVED | AHEAD_IN_LINK)))
		state |= AHEAD_END;
	return (__u64)(__u32)jump << 32 | state;
}

/* What holds at `pc`, as far as can be told. `state` is AHEAD_KERNEL or 0. */
WALK_INLINE __u32 ahead_read(walk_handle handle, __u64 pc, __u32 state)
{
#ifdef __bpf__
#pragma clang loop unroll(disable)
#endif
	for (__u32 i = 0; i < AHEAD_INSTRUCTIONS && !(state & AHEAD_END); i++) {
		__u64 next = ahead_step(handle, pc, state);

		state = next;
		pc += (__s64)next >> 32;
	}
	return state;
}
