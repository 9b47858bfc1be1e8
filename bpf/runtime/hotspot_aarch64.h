/* SPDX-License-Identifier: (MIT OR GPL-2.0-only) */
/* What hotspot_frames.h needs to know of arm64. */
#pragma once

#include "bpf/runtime/hotspot_aarch64_ahead.h"

/* The interpreter's registers. */
#define HOTSPOT_METHOD_REGISTER 12
#define HOTSPOT_BYTECODE_REGISTER 22

/* More of an interpreted frame's fixed part, in bytes below its frame pointer. */
#define HOTSPOT_LOCALS 64
#define HOTSPOT_BYTECODE 72

#define CODE_POP_X8_X12 0xa8c133e8     /* ldp x8, x12, [sp], #16 */
#define CODE_POP_PAIR 0x910043ff       /* add sp, sp, #16 */
#define CODE_X8_FROM_THREAD 0xf9400388 /* ldr x8, [x28, #n] */
#define CODE_SP_FROM_X8 0x9100011f
#define CODE_TRAMPOLINE 0xd61f010058000048ULL /* ldr x8, .+8; br x8 */

/* Returns to the generated code in the link register. WALK_COMPLEX if there is none. */
WALK_INLINE int hotspot_return_by_link(struct walk *walk, __u64 sp, __u64 fp)
{
	__u64 pc = hotspot_link(walk);

	if (!walk->frame.exact || !hotspot_is_code(walk, pc) ||
	    !hotspot_is_near(sp, walk->frame.sp))
		return WALK_COMPLEX;
	return walk_return(walk, pc, sp, fp);
}

WALK_INLINE int hotspot_leave_frameless(struct walk *walk)
{
	return hotspot_return_by_link(walk, walk->frame.sp, walk->frame.fp);
}

/* What the three instructions before a blr at `pc` have put in its register. */
WALK_INLINE __u64 hotspot_computed_target(struct walk *walk, __u64 pc)
{
	__u32 words[3] = {0};

	walk_read(walk, words, sizeof(words), pc - sizeof(words));
	/* adrp and add; or else movz and two of movk. */
	if (a64_is_add(words[2]))
		return ((pc - 8) & ~4095ULL) + a64_addend(words[2]) +
		       (a64_signed(words[1], 5, 19) * 4 + (words[1] >> 29 & 3)) * 4096;
	return (words[0] >> 5 & 0xffffULL) | (words[1] >> 5 & 0xffffULL) << 16 |
	       (words[2] >> 5 & 0xffffULL) << 32;
}

/* Whether the instruction before `pc` calls into the current blob, by a fixed address. */
WALK_FUNCTION int hotspot_is_call_of_blob(walk_handle handle, __u64 pc)
{
	struct walk *walk = walk_for(RUNTIME_HOTSPOT, handle);

	if (!walk || !hotspot_is_code(walk, pc))
		return 0;

	__u32 word = hotspot_peek(walk, pc - 4, 4);
	__u64 target = pc - 4 + a64_distance(word);

	if (a64_is_computed_call(word))
		target = hotspot_computed_target(walk, pc - 4);
	else if (!a64_is_call(word))
		return 0;
	else if (hotspot_peek(walk, target, 8) == CODE_TRAMPOLINE)
		target = hotspot_peek(walk, target + 8, 8);
	return hotspot_is_in_blob(walk, target);
}

/*
 * Steps an interpreted leaf that has no whole frame. WALK_COMPLEX if it has one, or if it is an
 * intrinsic that has made a call, which leaves it only its caller's. Inline, or calls would nest
 * too deep.
 */
WALK_INLINE int hotspot_step_unframed(walk_handle handle)
{
	struct walk *walk = walk_for(RUNTIME_HOTSPOT, handle);

	if (!walk || walk->frame.pc < HOTSPOT_LAYOUT(walk)->entries_start)
		return WALK_COMPLEX;

	const struct hotspot_layout *layout = HOTSPOT_LAYOUT(walk);
	__u64 offset = walk->frame.pc - layout->entries_start, fp = walk->frame.fp;
	__u64 entries_size = layout->bytecodes_start - layout->entries_start;
	int is_whole = offset >= entries_size, is_linked = 0;

#ifdef __bpf__
#pragma clang loop unroll(disable)
#endif
	for (__u32 i = 0; i < HOTSPOT_FRAMED_ENTRIES; i++) {
		if (offset >= layout->framed[i].linked && offset < layout->framed[i].end) {
			is_linked = 1;
			is_whole = offset >= layout->framed[i].whole;
			break;
		}
	}
	if (is_whole)
		return hotspot_look_ahead(handle, walk) == SIGHT_RETURN
			       ? hotspot_return_by_link(walk, HOTSPOT_STATE(walk)->sp_ahead, fp)
			       : WALK_COMPLEX;
	if (!is_linked && hotspot_link(walk) - layout->entries_start < entries_size)
		return WALK_COMPLEX;
	return hotspot_return_by_link(walk, walk->frame.regs[layout->sender_register & 31],
				      is_linked ? walk_stack_word(walk, fp) : fp);
}

/* Moves to the caller that has been sighted. */
WALK_INLINE int hotspot_return_by_sight(struct walk *walk, int sight)
{
	__u64 sp = HOTSPOT_STATE(walk)->sp_ahead;

	return sight == SIGHT_SAVED ? hotspot_return(walk, sp - 8, 1)
				    : hotspot_return_by_link(walk, sp, walk->frame.fp);
}

/* Steps a compiled frame that has called something other than Java, and may have pushed for that.
 */
WALK_FUNCTION int hotspot_leave_calling(walk_handle handle)
{
	struct walk *walk = walk_for(RUNTIME_HOTSPOT, handle);

	if (!walk || arch_sp_is_guess(walk))
		return WALK_COMPLEX;

	const struct hotspot_state *state = HOTSPOT_STATE(walk);
	int sight = hotspot_look_ahead(handle, walk);

	if (sight == SIGHT_SAVED)
		return hotspot_return_by_sight(walk, sight);

	int is_plain = sight != SIGHT_DOUBT && walk->frame.sp == state->stub_caller_sp;
	__u64 slot = state->highest_ahead + state->frame_size - 8;
	__u64 pc = hotspot_return_address(walk, slot);

	/* A collector's barrier saves more than is seen ahead. A native method has a frame pointer.
	 */
	if (is_plain || slot == walk->frame.fp + 8 || hotspot_is_interpreter(walk, pc) ||
	    hotspot_is_call_of_blob(handle, pc))
		return hotspot_return(walk, slot, 1);
	return WALK_COMPLEX;
}

WALK_INLINE int hotspot_step_compiled(walk_handle handle, struct walk *walk)
{
	const struct hotspot_state *state = HOTSPOT_STATE(walk);
	int sight = walk->frame.exact ? hotspot_look_ahead(handle, walk) : SIGHT_BODY;
	__u64 kind = sight > SIGHT_SAVED ? HOTSPOT_FRAMELESS : HOTSPOT_RUNNING;

	if (hotspot_emit_compiled(handle, walk->frame.exact ? kind : HOTSPOT_CALLING))
		return WALK_TOO_DEEP;
	if (!state->frame_size)
		return hotspot_leave_frameless(walk);
	if (sight != SIGHT_BODY)
		return sight == SIGHT_DOUBT ? WALK_COMPLEX : hotspot_return_by_sight(walk, sight);
	if (walk->frame.exact)
		return hotspot_return(walk, state->highest_ahead + state->frame_size - 8, 1);
	if (walk->frame.sp == state->caller_sp)
		return hotspot_return(walk, walk->frame.sp + state->frame_size - 8, 1);
	return hotspot_leave_calling(handle);
}

/* In a stub's body, its frame pointer is believed if that leads to a call of it. */
WALK_FUNCTION int hotspot_leave_stub(walk_handle handle)
{
	struct walk *walk = walk_for(RUNTIME_HOTSPOT, handle);

	if (!walk)
		return WALK_BAD_FRAME;

	int sight = walk->frame.exact ? hotspot_look_ahead(handle, walk) : SIGHT_BODY;
	__u64 fp = walk->frame.fp;

	/* After a call of its own, a stub may jump on with the return address elsewhere. */
	if (sight == SIGHT_JUMP_OUT && hotspot_is_in_blob(walk, hotspot_link(walk)))
		return WALK_COMPLEX;
	if (sight >= SIGHT_SAVED)
		return hotspot_return_by_sight(walk, sight);
	if (fp - walk->frame.sp < HOTSPOT_MAX_STUB_FRAME &&
	    hotspot_is_call_of_blob(handle, hotspot_return_address(walk, fp + 8)))
		return hotspot_return(walk, fp + 8, 1);
	return WALK_COMPLEX;
}

/* The stack pointer of a stub that has made a call, without what it pushed for that call. */
WALK_INLINE __u64 hotspot_frame_start(struct walk *walk)
{
	__u32 word = hotspot_peek(walk, walk->frame.pc, 4);

	return walk->frame.sp + (word == CODE_POP_X8_X12 || word == CODE_POP_PAIR ? 16 : 0);
}

/* Whether the current instruction loads the stack pointer from the thread. */
WALK_INLINE int hotspot_resets_stack(struct walk *walk)
{
	__u64 code = hotspot_peek(walk, walk->frame.pc, 8);

	return (code & 0xffc003ff) == CODE_X8_FROM_THREAD && code >> 32 == CODE_SP_FROM_X8;
}
