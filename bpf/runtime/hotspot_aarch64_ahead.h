/* SPDX-License-Identifier: (MIT OR GPL-2.0-only) */
/*
 * On arm64 the stack is always aligned, so only the instructions tell how much of its frame some
 * code has. A frame ends with its record, the caller's x29 and the return address. The next
 * instruction that saves or restores the record, or leaves, says where the caller is.
 */
#pragma once

#include "bpf/runtime/hotspot_aarch64_words.h"
#include "bpf/runtime/hotspot_code.h"

#define HOTSPOT_OPERANDS_REGISTER 20 /* as the interpreter returns, the caller's stack pointer */
#define HOTSPOT_AHEAD 16	     /* instructions; more than any prologue has before its save */

enum hotspot_sight {
	SIGHT_NOTHING_YET,
	SIGHT_LINK_USED, /* by a call or otherwise, so it has been saved */
	SIGHT_BODY,	 /* no end is in sight */
	SIGHT_DOUBT,	 /* the stack pointer changes in a way that is not followed */
	/* With these, `sp_ahead` is the caller's. */
	SIGHT_SAVED, /* the record is just below that */
	/* And with these, the return address is in the link register. */
	SIGHT_PROLOGUE,
	SIGHT_RETURN,
	SIGHT_JUMP_OUT,
};

WALK_INLINE __u64 hotspot_link(const struct walk *walk)
{
	return arch_return_address(walk, walk->frame.regs[A64_LR]);
}

/* Whether the br at `pc` goes to a fixed address, which an add, a movk or a literal has given. */
WALK_INLINE int hotspot_is_far_jump(struct walk *walk, __u64 pc)
{
	__u32 top = hotspot_peek(walk, pc - 1, 1);

	return top == 0x91 || top == 0xf2 || top == 0x58;
}

WALK_INLINE int hotspot_see_new_sp(struct walk *walk, __u32 word)
{
	struct hotspot_state *state = HOTSPOT_STATE(walk);
	__u32 base = a64_base(word);

	if (base == HOTSPOT_OPERANDS_REGISTER) {
		state->sp_ahead = state->operands_ahead & ~15ULL;
		return SIGHT_NOTHING_YET;
	}
	if (!a64_is_add(word) || (base != A64_SP && base != A64_FP))
		return SIGHT_DOUBT;
	/* A large frame, or a native method's, gets its record first and then its size. */
	if (state->is_nmethod && a64_addend(word) + state->frame_size == 16 &&
	    hotspot_return_address(walk, state->sp_ahead + 8) == hotspot_link(walk)) {
		state->sp_ahead += 16;
		return SIGHT_SAVED;
	}
	state->sp_ahead = (base == A64_SP ? state->sp_ahead : walk->frame.fp) + a64_addend(word);
	return SIGHT_NOTHING_YET;
}

WALK_FUNCTION int hotspot_see(walk_handle handle, __u64 pc)
{
	struct walk *walk = walk_for(RUNTIME_HOTSPOT, handle);

	if (!walk)
		return SIGHT_DOUBT;

	struct hotspot_state *state = HOTSPOT_STATE(walk);
	__u32 word = hotspot_peek(walk, pc, 4);

	if (state->sp_ahead > state->highest_ahead)
		state->highest_ahead = state->sp_ahead;
	/* stp or ldp x29, x30, [sp, #n] */
	if ((word & 0xfe007fff) == 0xa8007bfd) {
		state->sp_ahead += a64_pair_offset(word) + 16;
		return word & 1 << 22 ? SIGHT_SAVED : SIGHT_PROLOGUE;
	}
	if (word == A64_FP_FROM_SP) {
		state->sp_ahead += 16;
		return SIGHT_SAVED;
	}
	if (a64_is_return(word))
		return a64_base(word) == A64_LR ? SIGHT_RETURN : SIGHT_DOUBT;
	if (a64_is_jump(word))
		return hotspot_is_in_blob(walk, pc + a64_distance(word)) ? SIGHT_BODY
									 : SIGHT_JUMP_OUT;
	if (a64_is_computed_jump(word))
		return hotspot_is_far_jump(walk, pc) ? SIGHT_JUMP_OUT : SIGHT_BODY;
	if (a64_is_trap(word))
		return SIGHT_BODY;
	if (a64_is_call(word) || a64_is_computed_call(word))
		return SIGHT_LINK_USED;
	if (a64_is_access(word) && a64_base(word) == A64_SP) {
		if (a64_is_stepping_vectors(word))
			return SIGHT_DOUBT;
		state->sp_ahead += a64_writeback(word);
	}
	if (a64_target(word) == A64_SP &&
	    (a64_is_add(word) || a64_is_add_register(word) || a64_is_align(word)))
		return hotspot_see_new_sp(walk, word);
	if (a64_is_move(word) && a64_target(word) == HOTSPOT_OPERANDS_REGISTER)
		state->operands_ahead = walk->frame.regs[a64_source(word)];
	if (a64_writes_target(word) &&
	    (a64_target(word) == A64_LR || (a64_is_pair(word) && a64_second(word) == A64_LR)))
		return SIGHT_LINK_USED;
	return SIGHT_NOTHING_YET;
}

/* Reads on from the current instruction, past every branch and call. Yields an enum hotspot_sight.
 */
WALK_INLINE int hotspot_look_ahead(walk_handle handle, struct walk *walk)
{
	struct hotspot_state *state = HOTSPOT_STATE(walk);
	int is_link_used = 0;

	state->sp_ahead = state->highest_ahead = walk->frame.sp;
	state->operands_ahead = walk->frame.regs[HOTSPOT_OPERANDS_REGISTER];
#ifdef __bpf__
#pragma clang loop unroll(disable)
#endif
	for (__u64 i = 0; i < HOTSPOT_AHEAD; i++) {
		int sight = hotspot_see(handle, walk->frame.pc + 4 * i);

		if (sight == SIGHT_LINK_USED)
			is_link_used = 1;
		else if (sight != SIGHT_NOTHING_YET)
			return is_link_used && sight > SIGHT_SAVED ? SIGHT_BODY : sight;
	}
	return SIGHT_BODY;
}
