/* SPDX-License-Identifier: (MIT OR GPL-2.0-only) */
/*
 * BEAM on x86-64. Generated code runs with rsp on the Erlang process's stack. To call C it saves
 * that, in the process or else in rbp, and moves to the thread's stack, just below its registers.
 */
#pragma once

#include "bpf/runtime/erlang_root.h"

#define ERLANG_RBX 3

#ifdef __bpf__
#include "bpf/runtime/erlang_frames.h"

#define ERLANG_CODE_BEHIND 16
#define ERLANG_CODE_AHEAD 64
#define ERLANG_SAVED_WORDS 48

/* Where the top of the Erlang stack is, while code is on the thread's. */
enum erlang_top {
	ERLANG_TOP_NONE, /* the scheduler's own loop has none */
	ERLANG_TOP_IN_RBP,
	ERLANG_TOP_SAVED,
	ERLANG_TOP_SAVED_FOR_NIF,
};

/* Tells by how the code at `pc` goes back. */
WALK_FUNCTION int erlang_find_top(__u32 slot, __u64 pc)
{
	struct walk *walk = walk_for(RUNTIME_ERLANG, slot);
	__u32 recent = 0;

	if (!walk)
		return ERLANG_TOP_NONE;

	__u8 *code = script_copies(walk);

	((struct scratch *)walk)->window_start = NO_WINDOW;
	walk_read(walk, code, ERLANG_CODE_BEHIND + ERLANG_CODE_AHEAD, pc - ERLANG_CODE_BEHIND);

	/* mov 32(%rsi),%r9, and a call of five or six bytes */
	__u64 behind = ((__u64 *)code)[0] >> 48 | ((__u64 *)code)[1] << 16;
	int is_nif = (__u32)behind == 0x204e8b4c || (__u32)(behind >> 8) == 0x204e8b4c;

#pragma clang loop unroll(disable)
	for (__u32 i = 0; i < ERLANG_CODE_AHEAD; i++) {
		recent = recent << 8 | code[ERLANG_CODE_BEHIND + i];
		if (recent << 8 == 0x4889ec00) /* mov %rbp,%rsp */
			return ERLANG_TOP_IN_RBP;
		if (recent == (0x498b6500 | ERLANG_PROCESS_TOP)) /* mov top(%r13),%rsp */
			return is_nif ? ERLANG_TOP_SAVED_FOR_NIF : ERLANG_TOP_SAVED;
	}
	return ERLANG_TOP_NONE;
}

/*
 * What rbp was when generated code called C. Only the native walk can be sure, but that may have to
 * be finished in userspace, too late. A function saves rbp first of all, or else just before rbx.
 */
WALK_FUNCTION __u64 erlang_guess_rbp(__u32 slot)
{
	struct walk *walk = walk_for(RUNTIME_ERLANG, slot);

	if (!walk)
		return 0;

	volatile struct erlang_state *state = ERLANG_STATE(walk);
	__u64 rbx = state->registers + ERLANG_LAYOUT(walk)->x_registers;

#pragma clang loop unroll(disable)
	for (__u32 i = 2; i < ERLANG_SAVED_WORDS; i++) {
		__u64 at = state->registers - i * 8ULL;

		if (at < walk->frame.regs[REGISTER_SP])
			break;

		__u64 word = walk_stack_word(walk, at);

		if (word % 8 == 0 && word - state->heap <= state->end - state->heap &&
		    ((i == 2 && ERLANG_LAYOUT(walk)->keeps_frame_pointers) ||
		     walk_stack_word(walk, at - 8) == rbx))
			return word;
	}
	return walk->frame.regs[REGISTER_FP];
}

/* Shared code is called, perhaps by more of it, with no care for the return address's bits. */
WALK_INLINE int erlang_emit_from(__u32 slot, struct walk *walk, __u64 pc, __u64 marks, __u64 top)
{
	if (erlang_emit_frame(slot, pc, marks))
		ERLANG_STATE(walk)->untagged = 2;
	return erlang_scan(slot, walk, top);
}

WALK_FUNCTION int erlang_walk(__u32 slot)
{
	struct walk *walk = walk_for(RUNTIME_ERLANG, slot);

	if (!walk || erlang_find_process(slot))
		return 0;

	volatile struct erlang_state *state = ERLANG_STATE(walk);
	__u64 pc = walk->frame.pc, top = walk->frame.sp, marks = ERLANG_EXACT;
	int where = ERLANG_TOP_SAVED;

	if (state->is_dirty)
		return erlang_walk_dirty(slot, walk);
	if (top < state->heap || top > state->end) {
		if (top != state->registers) {
			pc = script_peek(walk, state->registers - 8);
			marks = 0;
		}
		where = state->process ? erlang_find_top(slot, pc) : ERLANG_TOP_NONE;
		top = where == ERLANG_TOP_IN_RBP ? erlang_guess_rbp(slot) : erlang_saved_top(walk);
	}
	erlang_start(slot, pc, where == ERLANG_TOP_IN_RBP ? top : 0);
	if (where == ERLANG_TOP_SAVED_FOR_NIF && !marks)
		erlang_emit_nif(slot);
	return where == ERLANG_TOP_NONE ? erlang_end(walk, 1)
					: erlang_emit_from(slot, walk, pc, marks, top);
}

/* Reads the process's stack again if the side walk has guessed wrong. */
WALK_INLINE void erlang_walk_from_rbp(__u32 slot, struct walk *walk)
{
	if (walk->frame.exact || erlang_find_top(slot, walk->frame.pc) != ERLANG_TOP_IN_RBP ||
	    erlang_find_process(slot) || erlang_guess_rbp(slot) == walk->frame.fp)
		return;
	erlang_start(slot, walk->frame.pc, 0);
	erlang_emit_from(slot, walk, walk->frame.pc, 0, walk->frame.fp);
}
#else
#define erlang_walk_from_rbp(handle, walk)
#endif

WALK_FUNCTION int erlang_step(walk_handle handle)
{
	struct walk *walk = walk_for(RUNTIME_ERLANG, handle);

	if (!walk)
		return WALK_BAD_FRAME;

	const struct erlang_layout *layout = ERLANG_LAYOUT(walk);
	__u64 registers = walk->frame.exact ? walk->frame.regs[ERLANG_RBX] - layout->x_registers
					    : walk->frame.sp;
	__u64 root = registers + layout->root_slot;

	if (!erlang_is_root(walk, root))
		return WALK_NO_RULES;
	erlang_walk_from_rbp(handle, walk);
	/* Nothing keeps the caller's rbp, but its earlier calls have left it here. */
	return erlang_return(walk, walk->frame.pc, root, walk_stack_word(walk, root - 8));
}
