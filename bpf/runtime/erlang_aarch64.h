/* SPDX-License-Identifier: (MIT OR GPL-2.0-only) */
/*
 * BEAM on arm64. Generated code keeps the top of the Erlang stack in x20, and pushes a function's
 * return address there first of all. x19 and x29 point to the scheduler's registers, on the
 * thread's stack. Shared code that calls C makes a frame record just below them.
 */
#pragma once

#include "bpf/runtime/erlang_root.h"

#define ERLANG_X_REGISTERS 19
#define ERLANG_X_TOP 20

#ifdef __bpf__
#include "bpf/runtime/erlang_frames.h"

#define ERLANG_MAX_RECORDS 128
#define ERLANG_CODE_BEHIND 6
#define ERLANG_CODE_AHEAD 8

/* What the instructions around an address show. */
enum erlang_signs {
	ERLANG_IN_LINK = 1, /* the function's return address */
	ERLANG_VENEER = 2,  /* it only passes a call on */
	ERLANG_TOP_SAVED = 4,
	ERLANG_CALLS_NIF = 8,
};

/* The way back from C to generated code. It borrows the stack's window, after the code. */
struct erlang_way {
	__u32 code[ERLANG_CODE_BEHIND + ERLANG_CODE_AHEAD];
	__u32 signs;
	__u64 record[4];    /* a frame record, and x19 and x20 if its function saves them */
	__u64 inner, outer; /* the last two return addresses */
	__u64 top;
};

#define ERLANG_WAY(walk) ((volatile struct erlang_way *)script_copies(walk))

WALK_FUNCTION int erlang_read_signs(__u32 slot, __u64 pc)
{
	struct walk *walk = walk_for(RUNTIME_ERLANG, slot);

	if (!walk)
		return 0;

	volatile struct erlang_way *way = ERLANG_WAY(walk);

	walk_read(walk, (void *)way->code, sizeof(way->code), pc - ERLANG_CODE_BEHIND * 4ULL);
	way->signs = 0;
#pragma clang loop unroll(disable)
	for (__u32 i = 0; i < ERLANG_CODE_BEHIND; i++) {
		__u32 word = way->code[i];

		if (ERLANG_POPS_LINK(word))
			way->signs |= ERLANG_IN_LINK;
		else if (word >> 26 == 5 || (word & 0xffbffc1f) == 0xd61f0000) /* b; br and ret */
			way->signs = 0;
		else if ((word & 0xfec003ff) == 0xf8400025) /* ldr and ldur x5, [x1, #n] */
			way->signs |= ERLANG_CALLS_NIF;
	}
	if (way->code[ERLANG_CODE_BEHIND] == 0xf81f8e9e) /* str x30, [x20, #-8]! */
		way->signs |= ERLANG_IN_LINK;
#pragma clang loop unroll(disable)
	for (__u32 i = ERLANG_CODE_BEHIND; i < ERLANG_CODE_BEHIND + ERLANG_CODE_AHEAD; i++)
		/* ldp x23, x20, [x21, #80]; ldr x20, [x21, #88] */
		if (way->code[i] == 0xa94552b7 || way->code[i] == 0xf9402eb4)
			return way->signs | ERLANG_TOP_SAVED;
#pragma clang loop unroll(disable)
	for (__u32 i = ERLANG_CODE_BEHIND; i < ERLANG_CODE_BEHIND + ERLANG_CODE_AHEAD; i++) {
		if (way->code[i] == 0xd61f01c0) /* br x14 */
			return way->signs | ERLANG_VENEER;
		if ((way->code[i] & 0x9f80001f) != 0x9280000e) /* movz and movk, of x14 */
			break;
	}
	return way->signs;
}

/* Follows C's frame records as far as the scheduler's registers. 0 on success. */
WALK_FUNCTION int erlang_find_way(__u32 slot)
{
	struct walk *walk = walk_for(RUNTIME_ERLANG, slot);

	if (!walk)
		return 1;

	volatile struct erlang_way *way = ERLANG_WAY(walk);
	volatile struct erlang_state *state = ERLANG_STATE(walk);

	way->record[0] = walk->frame.fp;
	way->inner = walk->frame.pc;
	way->outer = arch_return_address(walk, walk->frame.regs[REGISTER_LR]);
	way->top = walk->frame.regs[ERLANG_X_TOP];
#pragma clang loop unroll(disable)
	for (__u32 i = 0; i < ERLANG_MAX_RECORDS; i++) {
		__u64 at = way->record[0];

		if (at == state->registers)
			return 0;
		if (walk_read(walk, (void *)way->record, sizeof(way->record), at))
			break;
		way->inner = way->outer;
		way->outer = arch_return_address(walk, way->record[1]);
		if (way->record[2] == state->registers && at + 32 <= state->registers &&
		    walk->frame.regs[ERLANG_X_REGISTERS] != state->registers)
			way->top = way->record[3];
	}
	return 1;
}

/* For a sample in C, or in code that all modules share. */
WALK_FUNCTION int erlang_walk_from_call(__u32 slot)
{
	struct walk *walk = walk_for(RUNTIME_ERLANG, slot);

	if (!walk)
		return 0;

	volatile struct erlang_way *way = ERLANG_WAY(walk);
	volatile struct erlang_state *state = ERLANG_STATE(walk);

	if (erlang_find_way(slot))
		return erlang_end(walk, 0);

	int signs = erlang_read_signs(slot, way->inner);

	if (!(signs & ERLANG_TOP_SAVED))
		signs = erlang_read_signs(slot, way->outer);

	__u64 top = signs & ERLANG_TOP_SAVED ? erlang_saved_top(walk) : way->top;
	__u64 inner = way->inner, outer = way->outer;

	if (signs & ERLANG_TOP_SAVED && signs & ERLANG_CALLS_NIF)
		erlang_emit_nif(slot);
	/* What a function has jumped to has the return address that it has pushed. */
	if ((inner == walk->frame.pc || erlang_emit_frame(slot, inner, 0)) &&
	    (outer == script_peek(walk, top) || erlang_emit_frame(slot, outer, 0))) {
		if (!(signs & ERLANG_TOP_SAVED) && outer != script_peek(walk, top))
			return erlang_end(walk, 1); /* the scheduler's own loop */
	} else if (!(signs & ERLANG_TOP_SAVED) && walk->frame.sp < state->registers - 16) {
		/* A function that saves only x19 leaves the next word as it was. */
		walk_emit_runtime(walk, ERLANG_WORD(ERLANG_UNSURE, 0), NULL, 0);
	}
	return erlang_scan(slot, walk, top);
}

WALK_FUNCTION int erlang_walk(__u32 slot)
{
	struct walk *walk = walk_for(RUNTIME_ERLANG, slot);

	if (!walk || erlang_find_process(slot))
		return 0;

	volatile struct erlang_state *state = ERLANG_STATE(walk);

	if (state->is_dirty)
		return erlang_walk_dirty(slot, walk);
	erlang_start(slot, state->registers, 0);
	if (!state->process)
		return erlang_end(walk, 1);

	int signs = erlang_read_signs(slot, walk->frame.pc);

	if ((signs & ERLANG_VENEER && !(signs & ERLANG_IN_LINK)) ||
	    erlang_emit_frame(slot, walk->frame.pc, ERLANG_EXACT))
		return erlang_walk_from_call(slot);
	if (signs & ERLANG_IN_LINK)
		erlang_emit_frame(slot, walk->frame.regs[REGISTER_LR], 0);
	return erlang_scan(slot, walk, walk->frame.regs[ERLANG_X_TOP]);
}
#endif

WALK_FUNCTION int erlang_step(walk_handle handle)
{
	struct walk *walk = walk_for(RUNTIME_ERLANG, handle);

	if (!walk)
		return WALK_BAD_FRAME;

	/* They are aligned to a cache line, and there are few records below them. */
	__u64 registers = (walk->frame.fp + 63) & ~63ULL;
	__u64 root = registers + ERLANG_LAYOUT(walk)->root_slot;

	if (!erlang_is_root(walk, root))
		return WALK_NO_RULES;
	return erlang_return(walk, registers, root, walk_stack_word(walk, root - 8));
}
