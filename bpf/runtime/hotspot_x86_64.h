/* SPDX-License-Identifier: (MIT OR GPL-2.0-only) */
/* What hotspot_frames.h needs to know of x86-64. */
#pragma once

#include "bpf/runtime/hotspot_code.h"

/* The interpreter's registers, by DWARF number: rax, rbx and r13. */
#define HOTSPOT_RETURN_REGISTER 0
#define HOTSPOT_METHOD_REGISTER 3
#define HOTSPOT_BYTECODE_REGISTER 13 /* across a call, it holds the caller's stack pointer */

/* More of an interpreted frame's fixed part, in bytes below its frame pointer. */
#define HOTSPOT_LOCALS 56
#define HOTSPOT_BYTECODE 64
#define HOTSPOT_FIXED_PART 72

/* The first bytes of instructions, as little-endian numbers. */
#define CODE_PUSH_RBP 0x55
#define CODE_POP_RBP 0x5d
#define CODE_POP_POP 0x5858
#define CODE_POP_POP_HIGH 0x58415841
#define CODE_RET 0xc3
#define CODE_CALL_NEAR 0xe8
#define CODE_MOV_RSP_RBP 0xec8b48
#define CODE_SUB_RSP_8 0xec8348
#define CODE_SUB_RSP_32 0xec8148
#define CODE_SAVE_RBP_0 0x242c8948 /* mov %rbp,n(%rsp) */
#define CODE_SAVE_RBP_8 0x246c8948
#define CODE_SAVE_RBP_32 0x24ac8948
#define CODE_CALL_R10 0xd2ff41
#define CODE_LEAVE_POP_R13 0x5d41c9
#define CODE_RSP_FROM_THREAD 0xa78b49 /* mov n(%r15),%rsp */

/* Whether the instruction before `pc` calls into the current blob, by a fixed address. */
WALK_FUNCTION int hotspot_is_call_of_blob(walk_handle handle, __u64 pc)
{
	struct walk *walk = walk_for(RUNTIME_HOTSPOT, handle);

	if (!walk || !hotspot_is_code(walk, pc))
		return 0;

	__u64 code = hotspot_peek(walk, pc - 8, 8), target = pc + (__s32)(code >> 32);

	if (code >> 40 == CODE_CALL_R10)
		target = hotspot_peek(walk, pc - 11, 8);
	else if ((__u8)(code >> 24) != CODE_CALL_NEAR)
		return 0;
	return hotspot_is_in_blob(walk, target);
}

/*
 * Moves to the caller of a method whose frame is being built, with the method still in its
 * register. WALK_COMPLEX if the frame is whole, or belongs to the caller.
 */
WALK_INLINE int hotspot_leave_entry(struct walk *walk)
{
	__u64 sp = walk->frame.sp, fp = walk->frame.fp;
	__u64 sender_sp = walk->frame.regs[HOTSPOT_BYTECODE_REGISTER], pc;

	if (fp - sp < HOTSPOT_FIXED_PART) {
		if (fp != sp)
			sender_sp = walk_stack_word(walk, fp - HOTSPOT_SENDER_SP);
		pc = walk_stack_word(walk, fp + 8);
		fp = walk_stack_word(walk, fp);
	} else if (hotspot_peek(walk, walk->frame.pc, 3) == CODE_MOV_RSP_RBP) {
		pc = walk_stack_word(walk, sp + 8);
	} else {
		/* It is taken off the stack while the locals are pushed. */
		pc = walk->frame.regs[HOTSPOT_RETURN_REGISTER];
		if (!hotspot_is_code(walk, pc))
			pc = walk_stack_word(walk, sp);
	}
	if (sender_sp - sp > HOTSPOT_MAX_FRAME || !hotspot_is_code(walk, pc))
		return WALK_COMPLEX;
	return walk_return(walk, pc, sender_sp, fp);
}

/* Likewise once a return has dropped the frame, and left the caller's stack pointer in rbx. */
WALK_INLINE int hotspot_leave_return(struct walk *walk)
{
	__u64 pc = walk->frame.regs[HOTSPOT_BYTECODE_REGISTER];
	__u64 sender_sp = walk->frame.regs[HOTSPOT_METHOD_REGISTER];

	if (hotspot_peek(walk, walk->frame.pc - 1, 3) == CODE_LEAVE_POP_R13)
		pc = walk_stack_word(walk, walk->frame.sp);
	if (sender_sp - walk->frame.sp > HOTSPOT_MAX_FRAME || !hotspot_is_code(walk, pc))
		return WALK_COMPLEX;
	return walk_return(walk, pc, sender_sp, walk->frame.fp);
}

/* Steps an interpreted leaf that has no whole frame. WALK_COMPLEX if it has one. */
WALK_FUNCTION int hotspot_step_unframed(walk_handle handle)
{
	struct walk *walk = walk_for(RUNTIME_HOTSPOT, handle);

	if (!walk)
		return WALK_BAD_FRAME;
	if (walk->frame.pc >= HOTSPOT_LAYOUT(walk)->bytecodes_start)
		return hotspot_leave_return(walk);
	if (walk->frame.pc >= HOTSPOT_LAYOUT(walk)->entries_start)
		return hotspot_leave_entry(walk);
	return WALK_COMPLEX;
}

enum hotspot_shape {
	HOTSPOT_WHOLE_FRAME,
	HOTSPOT_RBP_UNSAVED, /* the frame has its size, and rbp is still the caller's */
	HOTSPOT_RBP_ONLY,
	HOTSPOT_NO_FRAME,
};

/* How much of its frame a compiled leaf has. A whole one is aligned, as is rbp on its own. */
WALK_FUNCTION int hotspot_leaf_shape(walk_handle handle)
{
	struct walk *walk = walk_for(RUNTIME_HOTSPOT, handle);

	if (!walk || walk->frame.sp % 16)
		return HOTSPOT_NO_FRAME;

	__u64 code = hotspot_peek(walk, walk->frame.pc, 8), three = code & 0xffffff;
	__u64 rest = HOTSPOT_STATE(walk)->frame_size - 16;

	if ((__u8)code == CODE_POP_RBP || three == CODE_MOV_RSP_RBP ||
	    (three == CODE_SUB_RSP_8 && (__u8)(code >> 24) == rest) ||
	    (three == CODE_SUB_RSP_32 && (__u32)(code >> 24) == rest))
		return HOTSPOT_RBP_ONLY;
	if (((__u32)code == CODE_SAVE_RBP_8 && (__u8)(code >> 32) == rest) ||
	    ((__u32)code == CODE_SAVE_RBP_32 && code >> 32 == rest) ||
	    ((__u32)code == CODE_SAVE_RBP_0 && !rest))
		return HOTSPOT_RBP_UNSAVED;
	return HOTSPOT_WHOLE_FRAME;
}

/*
 * Around a call of something other than Java, there may be more below a frame. Returns where the
 * return address is, given where it would be otherwise; 0 if that is in doubt.
 */
WALK_FUNCTION __u64 hotspot_find_slot(walk_handle handle, __u64 slot)
{
	struct walk *walk = walk_for(RUNTIME_HOTSPOT, handle);

	if (!walk)
		return 0;

	__u32 code = hotspot_peek(walk, walk->frame.pc, 4);

	/* C1 passes two classes to its subtype check, and pops twice. */
	if ((code & 0xf8f8) == CODE_POP_POP || (code & 0xf8fff8ff) == CODE_POP_POP_HIGH)
		return slot + 16;
	if (walk->frame.exact || walk->frame.sp == HOTSPOT_STATE(walk)->stub_caller_sp)
		return slot;

	/* A collector's barrier saves registers before it calls into the VM. */
	__u64 pc = walk_stack_word(walk, slot);

	return hotspot_is_interpreter(walk, pc) || hotspot_is_call_of_blob(handle, pc) ? slot : 0;
}

WALK_INLINE int hotspot_step_compiled(walk_handle handle, struct walk *walk)
{
	const struct hotspot_state *state = HOTSPOT_STATE(walk);
	__u64 slot = walk->frame.sp + state->frame_size - 8, kind = HOTSPOT_CALLING;
	int shape = HOTSPOT_WHOLE_FRAME;

	if (walk->frame.exact) {
		shape = hotspot_leaf_shape(handle);
		kind = shape == HOTSPOT_WHOLE_FRAME ? HOTSPOT_RUNNING : HOTSPOT_FRAMELESS;
	}
	if (hotspot_emit_compiled(handle, kind))
		return WALK_TOO_DEEP;
	if (shape == HOTSPOT_NO_FRAME || !state->frame_size)
		return hotspot_return(walk, walk->frame.sp, 0);
	if (shape == HOTSPOT_RBP_ONLY)
		slot = walk->frame.sp + 8;
	else if (shape == HOTSPOT_WHOLE_FRAME && walk->frame.sp != state->caller_sp)
		slot = hotspot_find_slot(handle, slot);
	return slot ? hotspot_return(walk, slot, shape != HOTSPOT_RBP_UNSAVED) : WALK_COMPLEX;
}

/* A stub's frame pointer, or the top of the stack, is believed if it leads to a call of it. */
WALK_FUNCTION int hotspot_leave_stub(walk_handle handle)
{
	struct walk *walk = walk_for(RUNTIME_HOTSPOT, handle);

	if (!walk)
		return WALK_BAD_FRAME;

	__u64 sp = walk->frame.sp, fp = walk->frame.fp;
	__u64 code = walk->frame.exact ? hotspot_peek(walk, walk->frame.pc, 3) : 0;

	if (code == CODE_MOV_RSP_RBP)
		return hotspot_return(walk, sp + 8, 1);
	if (fp - sp < HOTSPOT_MAX_STUB_FRAME && (__u8)code != CODE_PUSH_RBP &&
	    (__u8)code != CODE_RET &&
	    hotspot_is_call_of_blob(handle, walk_stack_word(walk, fp + 8)))
		return hotspot_return(walk, fp + 8, 1);
	walk->unreadable = 0;
	if (walk->frame.exact && hotspot_is_call_of_blob(handle, walk_stack_word(walk, sp)))
		return hotspot_return(walk, sp, 0);
	return WALK_COMPLEX;
}

/* The stack pointer of a stub that has made a call, without what it pushed for that call. */
WALK_INLINE __u64 hotspot_frame_start(const struct walk *walk)
{
	return walk->frame.sp;
}

WALK_INLINE int hotspot_leave_frameless(struct walk *walk)
{
	return hotspot_return(walk, walk->frame.sp, 0);
}

/* Whether the current instruction loads the stack pointer from the thread. */
WALK_INLINE int hotspot_resets_stack(struct walk *walk)
{
	return hotspot_peek(walk, walk->frame.pc, 3) == CODE_RSP_FROM_THREAD;
}
