/* SPDX-License-Identifier: (MIT OR GPL-2.0-only) */
/*
 * Walks the sampled thread's Python frames. Its state is looked up in each interpreter's list, by
 * pthread_self(): that depends on no C library's layout, nor on who holds the GIL.
 */
#pragma once

#include "bpf/arch.h"
#include "bpf/runtime/python_frames.h"
#include "bpf/script.h"

#define PYTHON_HINT_TAG (0xfffULL << 52)

WALK_INLINE struct python_copies *python_copies(struct walk *walk)
{
	_Static_assert(sizeof(struct python_copies) <= SCRIPT_COPIES_SIZE, "they fit");
	return script_copies(walk);
}

WALK_INLINE long python_copy(struct walk *walk, __u64 *copy, __u64 size, __u64 address)
{
	PIN(size);
	return walk_read(walk, copy, size % PYTHON_OBJECT_SIZE, address);
}

WALK_INLINE __u64 python_peek(struct walk *walk, __u64 address)
{
	return script_peek(walk, address);
}

WALK_INLINE void python_emit(struct walk *walk, __u64 value, const __u64 *more, __u32 count)
{
	walk_emit_runtime(walk, value, more, count);
}

WALK_INLINE int python_is_full(const struct walk *walk)
{
	return script_is_full(walk);
}

/* Copies a string if it is ASCII and fits; otherwise leaves `to` empty. */
static __always_inline void python_copy_ascii(struct scratch *scratch, char *to, __u64 room,
					      __u32 field)
{
	const struct python_layout *layout = PYTHON_LAYOUT(&scratch->walk);
	struct python_copies *copies = python_copies(&scratch->walk);
	__u64 address = python_word(copies->code, field);

	python_copy(&scratch->walk, copies->other, layout->text_ascii_size, address);

	struct python_text text = python_text(layout, copies->other);

	if (text.offset != layout->text_ascii_size || text.size >= room ||
	    bpf_probe_read_user_str(to, room, (const void *)(address + text.offset)) < 0)
		*to = '\0';
}

/* If the code in hand is new, sends its names, and has userspace read its lines at once. */
WALK_FUNCTION int python_report(__u32 slot, __u64 key)
{
	struct scratch *scratch = scratch_for(RUNTIME_PYTHON, slot);
	struct python_names *names =
		scratch ? script_report(scratch, key, PYTHON_WORD(PYTHON_NAMES, 0),
					PYTHON_NAMES_WORDS)
			: NULL;

	if (!names)
		return 0;
	python_copy_ascii(scratch, names->name, sizeof(names->name),
			  PYTHON_LAYOUT(&scratch->walk)->code_name);
	python_copy_ascii(scratch, names->file, sizeof(names->file),
			  PYTHON_LAYOUT(&scratch->walk)->code_file);
	names->first_line = python_int(python_copies(&scratch->walk)->code,
				       PYTHON_LAYOUT(&scratch->walk)->code_first_line);
	return 0;
}

/* Tries the next state in the list or, at its start, the one that served last time. */
WALK_FUNCTION int python_find_thread(__u32 slot)
{
	struct scratch *scratch = scratch_for(RUNTIME_PYTHON, slot);
	struct script_hints *hints = script_find_hints();

	if (!scratch || !hints)
		return WALK_BAD_FRAME;

	const struct python_layout *layout = PYTHON_LAYOUT(&scratch->walk);
	struct python_state *state = PYTHON_STATE(&scratch->walk);

	if (!state->thread) {
		state->interpreter = state->next;
		state->next =
			python_peek(&scratch->walk, state->interpreter + layout->interpreter_next);
	}

	__u64 key = script_mix(state->interpreter, (__u64)scratch->record.tid << 32);
	__u64 *hint = &hints->threads[key % (sizeof(hints->threads) / 8)];
	__u64 thread = state->thread;

	if (!thread) {
		if (!((*hint ^ key) & PYTHON_HINT_TAG))
			python_try_thread(slot, *hint & ~PYTHON_HINT_TAG);
		if (!state->frame)
			state->thread = python_peek(
				&scratch->walk, state->interpreter + layout->interpreter_threads);
		return WALK_GOING;
	}

	int stop = python_try_thread(slot, thread);

	state->thread = python_word(python_copies(&scratch->walk)->other, layout->thread_next);
	if (state->frame) {
		*hint = (key & PYTHON_HINT_TAG) | thread;
		state->thread = 0;
	}
	return stop;
}

/* Takes one frame, thread state or interpreter. */
WALK_FUNCTION int python_advance(__u32 slot)
{
	struct walk *walk = walk_for(RUNTIME_PYTHON, slot);

	if (!walk)
		return WALK_BAD_FRAME;
	if (PYTHON_STATE(walk)->frame)
		return python_follow(slot, walk);
	return PYTHON_STATE(walk)->thread | PYTHON_STATE(walk)->next ? python_find_thread(slot)
								     : WALK_WHOLE;
}

SCRIPT_LOOP(python_advance)

WALK_FUNCTION int python_walk(__u32 slot)
{
	struct scratch *scratch = scratch_for(RUNTIME_PYTHON, slot);

	if (!scratch)
		return WALK_BAD_FRAME;
	PYTHON_STATE(&scratch->walk)->self =
		arch_thread_pointer((struct task_struct *)bpf_get_current_task());
	PYTHON_STATE(&scratch->walk)->next = python_peek(
		&scratch->walk,
		scratch->walk.runtime.bias + PYTHON_LAYOUT(&scratch->walk)->first_interpreter);

	int stop = python_advance_all(slot);

	if (scratch->record.tid != scratch->record.pid && PYTHON_STATE(&scratch->walk)->outermost)
		scratch_notice_thread(slot);
	return walk_emit_runtime(&scratch->walk,
				 python_end_word(&scratch->walk, stop == WALK_WHOLE), NULL, 0);
}
