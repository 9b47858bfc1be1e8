/* SPDX-License-Identifier: (MIT OR GPL-2.0-only) */
/*
 * HotSpot's frames on the stack. The common shapes are stepped here and in the CPU's header. For
 * the rest, a step emits the frame and ends in WALK_COMPLEX, and userspace follows the instructions
 * to the return.
 */
#pragma once

#include "bpf/arch.h"

#if REGISTER_LR < 0
#include "bpf/runtime/hotspot_x86_64.h"
#else
#include "bpf/runtime/hotspot_aarch64.h"
#endif

/* The first eight bytes of blobs' names. */
#define HOTSPOT_NAME_VTABLE 0x6320656c62617476ULL  /* "vtable c" */
#define HOTSPOT_NAME_UPCALL 0x735f6c6c61637075ULL  /* "upcall_s" */
#define HOTSPOT_NAME_ADAPTER 0x204932432f433249ULL /* "I2C/C2I " */

WALK_FUNCTION int hotspot_step_interpreted(walk_handle handle)
{
	struct walk *walk = walk_for(RUNTIME_HOTSPOT, handle);

	if (!walk)
		return WALK_BAD_FRAME;

	__u64 method = walk->frame.regs[HOTSPOT_METHOD_REGISTER], saved = 0, live = 0;
	__u64 fp = walk->frame.fp;
	int stop = WALK_COMPLEX;

	if (walk->frame.exact) {
		if (walk->frame.pc >= HOTSPOT_LAYOUT(walk)->bytecodes_start)
			live = walk->frame.regs[HOTSPOT_BYTECODE_REGISTER];
		stop = hotspot_step_unframed(handle);
		/* The method that is returning can no longer be told. */
		if (stop != WALK_COMPLEX && live)
			return stop;
	}
	if (stop == WALK_COMPLEX) {
		if (fp - walk->frame.sp > HOTSPOT_MAX_FRAME)
			return WALK_BAD_FRAME;
		saved = walk_stack_word(walk, fp - HOTSPOT_BYTECODE);
		method = walk_stack_word(walk, fp - HOTSPOT_METHOD);

		__u64 sender_sp = walk_stack_word(walk, fp - HOTSPOT_SENDER_SP);
		__u64 sender_fp = walk_stack_word(walk, fp);
		__u64 pc = hotspot_return_address(walk, fp + 8);

		/* On arm64 a frame is built in the room that its caller keeps for operands. */
		if (!walk->unreadable &&
		    (!hotspot_is_near(sender_sp, fp) || !hotspot_is_code(walk, pc)))
			return WALK_BAD_FRAME;
		stop = walk_return(walk, pc, sender_sp, sender_fp);
	}
	if (stop != WALK_GOING)
		return stop;
	return hotspot_emit_interpreted(handle, method, saved, live) ? WALK_TOO_DEEP : stop;
}

/* Leaves a stub that native code has called. Its frame pointer is at the top of its frame. */
WALK_INLINE int hotspot_return_to_native(struct walk *walk)
{
	__u64 fp = walk->frame.fp;

	if (fp % 8 || fp - walk->frame.sp > FRAME_POINTER_REACH)
		return WALK_BAD_FRAME;
	walk->frame.is_guessed = 1;
	return walk_return(walk, hotspot_return_address(walk, fp + 8), fp + 16,
			   walk_stack_word(walk, fp));
}

WALK_INLINE int hotspot_step_stub(walk_handle handle, struct walk *walk)
{
	const struct hotspot_state *state = HOTSPOT_STATE(walk);
	__u64 name = hotspot_peek(walk, state->blob + HOTSPOT_LAYOUT(walk)->blob_name, 8);

	if (hotspot_emit(handle, HOTSPOT_STUB, step_address(walk), name))
		return WALK_TOO_DEEP;
	if (!walk->frame.exact && state->frame_size)
		return hotspot_return(walk, hotspot_frame_start(walk) + state->frame_size - 8, 1);
	name = hotspot_peek(walk, name, 8);
	if (name == HOTSPOT_NAME_VTABLE)
		return hotspot_leave_frameless(walk);
	if (name == HOTSPOT_NAME_UPCALL)
		return hotspot_return_to_native(walk);
	/* An adapter moves the return address away from its caller's frame. */
	return name == HOTSPOT_NAME_ADAPTER ? WALK_COMPLEX : hotspot_leave_stub(handle);
}

/* The stub through which the VM calls Java. */
WALK_INLINE int hotspot_step_call_stub(walk_handle handle, struct walk *walk)
{
	if (hotspot_emit(handle, HOTSPOT_STUB, step_address(walk), 0))
		return WALK_TOO_DEEP;
	return hotspot_return_to_native(walk);
}
