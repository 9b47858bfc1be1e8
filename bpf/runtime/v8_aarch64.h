/* SPDX-License-Identifier: (MIT OR GPL-2.0-only) */
/* What V8's walker knows of arm64: see v8_cpu.h. */
#pragma once

#include "bpf/runtime/v8_cpu.h"

/* The function being entered, and the interpreter's place. */
#define V8_REGISTER_FUNCTION 1
#define V8_REGISTER_BYTECODE 20
#define V8_REGISTER_OFFSET 19

/* A jump through a register leaves it open: it may be a tail call or a switch. */
WALK_FUNCTION int v8_examine_leaf(walk_handle handle)
{
	struct walk *walk = walk_for(RUNTIME_V8, handle);
	__u32 ahead = walk ? ahead_read(handle, walk->frame.pc, 0) : 0;

	if (ahead & AHEAD_IN_LINK)
		return V8_LEAF_FRAMELESS;
	return ahead & AHEAD_SAVED ? V8_LEAF_FRAMED : V8_LEAF_UNSURE;
}

/* Code that has a frame leaves in the register its caller, or the place of its own last call. */
WALK_INLINE __u64 v8_find_return(V8_UNUSED walk_handle handle, struct walk *walk,
				 V8_UNUSED __u32 words)
{
	__u64 link = arch_return_address(walk, walk->frame.regs[REGISTER_LR]);

	if (link == arch_return_address(walk, walk_stack_word(walk, walk->frame.fp + 8)))
		return 0;
	return arm64_is_call(ahead_word(walk, link - 4, 0)) ? link - 1 : 0;
}

/* The last thing that a function does before it returns is to drop its arguments. */
WALK_INLINE __u64 v8_left_frame(struct walk *walk)
{
	__u32 last = ahead_word(walk, walk->frame.pc - 4, 0);
	__u64 dropped = 0;

	if ((last & 0xffc003ff) == 0x910003ff) /* add sp, sp, #n */
		dropped = last >> 10 & 0xfff;
	else if ((last & 0xffe0ffff) == 0x8b206fff) /* add sp, sp, xN, lsl #3 */
		dropped = walk->frame.regs[last >> 16 & 31] * 8;
	return walk->frame.sp - dropped - 16;
}

#define v8_builtin_caller(handle, walk) 0

WALK_INLINE int v8_step_out(V8_UNUSED walk_handle handle, struct walk *walk, enum v8_leaf leaf)
{
	if (walk->bare && leaf != V8_LEAF_FRAMELESS &&
	    walk->frame.fp - walk->frame.sp > FRAME_POINTER_REACH)
		return WALK_BAD_FRAME;
	walk->frame.is_guessed = 1;
	return arm64_step(walk, leaf == V8_LEAF_FRAMELESS);
}
