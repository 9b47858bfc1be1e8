/* SPDX-License-Identifier: (MIT OR GPL-2.0-only) */
/*
 * Walks the sampled thread's Python frames. Its state is looked up in each interpreter's list, by
 * pthread_self(): that depends on no C library's layout, nor on who holds the GIL.
 */
#pragma once

#include "bpf/arch.h"
#include "bpf/runtime/python_code.h"

/* pthread_self() is the thread pointer on x86-64, and lies a little below it on arm64. */
#define PYTHON_SELF_REACH 4096
#define PYTHON_HINT_TAG (0xfffULL << 52)
/* The native walk keeps room for its frames and their stack pointers. */
#define PYTHON_WORDS_LIMIT (MAX_FRAME_WORDS - 2 * MAX_FRAMES - 8)

static __always_inline void python_enter_cframe(struct scratch *scratch, __u64 cframe)
{
	const struct python_layout *layout = PYTHON_LAYOUT(scratch);
	struct python_walk *walk = PYTHON_WALK(scratch);

	walk->cframe = cframe;
	walk->frame = python_peek(cframe + layout->cframe_frame);
	walk->outer_cframe = python_peek(cframe + layout->cframe_previous);
}

/* Starts on the frames of `thread`, if it has any and is the sampled one. Leaves a copy of it. */
WALK_FUNCTION int python_try_thread(__u32 slot, __u64 thread)
{
	struct scratch *scratch = scratch_of(slot);

	if (!scratch)
		return WALK_BAD_FRAME;

	const struct python_layout *layout = PYTHON_LAYOUT(scratch);
	struct python_walk *walk = PYTHON_WALK(scratch);
	__u64 *copy = PYTHON_COPIES(scratch)->other;

	if (python_copy(copy, layout->thread_size, thread))
		return WALK_UNREADABLE;
	if (walk->self - python_word(copy, layout->thread_id) >= PYTHON_SELF_REACH ||
	    python_word(copy, layout->thread_interpreter) != walk->interpreter)
		return WALK_GOING;
	walk->frame = python_word(copy, layout->thread_frame);
	walk->base = layout->thread_base ? python_word(copy, layout->thread_base) : 0;
	if (layout->cframe_previous)
		python_enter_cframe(scratch, walk->frame);
	/* A state without frames may have been freed, or made for a thread that has yet to run. */
	if (walk->frame == walk->base)
		walk->frame = 0;
	return WALK_GOING;
}

/* Tries the next state in the list or, at its start, the one that served last time. */
WALK_FUNCTION int python_find_thread(__u32 slot)
{
	struct scratch *scratch = scratch_of(slot);
	struct python_hints *hints = python_find_hints();

	if (!scratch || !hints)
		return WALK_BAD_FRAME;

	const struct python_layout *layout = PYTHON_LAYOUT(scratch);
	struct python_walk *walk = PYTHON_WALK(scratch);

	if (!walk->thread) {
		walk->interpreter = walk->next;
		walk->next = python_peek(walk->interpreter + layout->interpreter_next);
	}

	__u64 key = python_mix(walk->interpreter, (__u64)scratch->record.tid << 32);
	__u64 *hint = &hints->threads[key % (sizeof(hints->threads) / 8)];
	__u64 thread = walk->thread;

	if (!thread) {
		if (!((*hint ^ key) & PYTHON_HINT_TAG))
			python_try_thread(slot, *hint & ~PYTHON_HINT_TAG);
		if (!walk->frame)
			walk->thread = python_peek(walk->interpreter + layout->interpreter_threads);
		return WALK_GOING;
	}

	int stop = python_try_thread(slot, thread);

	walk->thread = python_word(PYTHON_COPIES(scratch)->other, layout->thread_next);
	if (walk->frame) {
		*hint = (key & PYTHON_HINT_TAG) | thread;
		walk->thread = 0;
	}
	return stop;
}

/* Emits the frame in hand, whose code is in hand too. */
WALK_FUNCTION int python_emit_frame(__u32 slot)
{
	struct scratch *scratch = scratch_of(slot);

	if (!scratch)
		return WALK_BAD_FRAME;

	const struct python_layout *layout = PYTHON_LAYOUT(scratch);
	const struct python_walk *walk = PYTHON_WALK(scratch);
	const __u64 *frame = PYTHON_COPIES(scratch)->frame, *code = PYTHON_COPIES(scratch)->code;
	__u64 copy = layout->code_copies ? python_int(frame, layout->frame_copy) : 0;
	__u32 position = python_int(frame, layout->frame_position);

	/* A call of a class has a frame that only checks what __init__() returns. */
	if (!python_int(code, layout->code_first_line) &&
	    python_word(code, layout->code_name) == walk->file)
		return WALK_GOING;
	if (copy) /* the array starts with its length */
		position -= python_peek(python_word(code, layout->code_copies) + 8 + 8 * copy);
	else if (layout->code_bytecode)
		position -= walk->code + layout->code_bytecode;
	walk_emit_runtime(&scratch->walk, PYTHON_WORD(PYTHON_FRAME, (__u64)position),
			  (const __u64[]){walk->code, walk->identity}, 2);
	return WALK_GOING;
}

/* Takes one frame, thread state or interpreter. */
WALK_FUNCTION int python_advance(__u32 slot)
{
	struct scratch *scratch = scratch_of(slot);

	if (!scratch)
		return WALK_BAD_FRAME;

	const struct python_layout *layout = PYTHON_LAYOUT(scratch);
	struct python_walk *walk = PYTHON_WALK(scratch);
	__u64 *frame = PYTHON_COPIES(scratch)->frame, anchor = walk->frame;

	if (walk->frame == walk->base)
		walk->frame = 0;
	if (!walk->frame)
		return walk->thread | walk->next ? python_find_thread(slot) : WALK_WHOLE;
	if (scratch->length > PYTHON_WORDS_LIMIT)
		return WALK_TOO_DEEP;
	if (python_copy(frame, layout->frame_size, walk->frame))
		return WALK_UNREADABLE;
	walk->frame = python_word(frame, layout->frame_previous);
	if (layout->style != PYTHON_ENTRY_FRAMES ||
	    (__u8)python_int(frame, layout->frame_entry) < PYTHON_OWNED_BY_C) {
		/* From 3.14, the pointer's low bits say how it is counted. */
		__u64 code = python_word(frame, layout->frame_code) & ~3ULL;

		if (code != walk->code || !code) {
			if (python_identify(slot, code))
				return WALK_BAD_FRAME;
			python_report(slot, python_mix(code, walk->identity));
		}
		python_emit_frame(slot);
		if (layout->style != PYTHON_ENTRY_FLAGS ||
		    !(__u8)python_int(frame, layout->frame_entry))
			return WALK_GOING;
		anchor = walk->cframe;
		python_enter_cframe(scratch, walk->outer_cframe);
	}
	walk_emit_runtime(&scratch->walk, PYTHON_WORD(PYTHON_ANCHOR, anchor), NULL, 0);
	return WALK_GOING;
}

#define PYTHON_STEPS_PER_LOOP 64

WALK_FUNCTION int python_advance_some(__u32 slot)
{
	int stop = WALK_GOING;

#pragma clang loop unroll(disable)
	for (__u32 i = 0; i < PYTHON_STEPS_PER_LOOP && stop == WALK_GOING; i++)
		stop = python_advance(slot);
	return stop;
}

WALK_FUNCTION int python_walk(__u32 slot)
{
	struct scratch *scratch = scratch_of(slot);
	int stop = WALK_GOING;

	if (!scratch)
		return WALK_BAD_FRAME;
	PYTHON_WALK(scratch)->self =
		arch_thread_pointer((struct task_struct *)bpf_get_current_task());
	PYTHON_WALK(scratch)->next = python_peek(PYTHON_LAYOUT(scratch)->first_interpreter);
#pragma clang loop unroll(disable)
	for (__u32 i = 0; i < PYTHON_STEPS_PER_LOOP && stop == WALK_GOING; i++)
		stop = python_advance_some(slot);
	return walk_emit_runtime(&scratch->walk, PYTHON_WORD(PYTHON_END, stop == WALK_WHOLE), NULL,
				 0);
}
