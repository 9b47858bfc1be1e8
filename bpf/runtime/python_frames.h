/* SPDX-License-Identifier: (MIT OR GPL-2.0-only) */
/*
 * Follows one thread's chain of Python frames. It is compiled twice: for the sampled thread by
 * python_threads.h, and for a thread that is asleep by runtime/python/sleeper.c.
 */
#pragma once

#include "bpf/runtime/python_types.h"

struct python_state {
	__u64 self;		 /* the sampled thread's thread pointer */
	__u64 interpreter, next; /* the one in hand, and the one after it */
	__u64 thread;		 /* the next state to look at, in search of the sampled thread's */
	__u64 frame, base;	 /* the next frame, and the one at which the chain ends */
	__u64 cframe, outer_cframe, outer_frame;
	__u64 code, identity; /* of the last frame, which recursion repeats */
	__u64 file, file_hash;
	__u64 outermost; /* the last frame that was emitted */
};

/* Copies of what is being read. */
struct python_copies {
	__u64 frame[PYTHON_OBJECT_SIZE / 8], code[PYTHON_OBJECT_SIZE / 8];
	__u64 other[PYTHON_OBJECT_SIZE / 8];
};

_Static_assert(sizeof(struct python_state) <= sizeof(((struct walk *)0)->runtime_state),
	       "it lies in the walk");

#define PYTHON_LAYOUT(walk) ((const struct python_layout *)(walk)->runtime.layout)
#define PYTHON_STATE(walk) ((struct python_state *)(walk)->runtime_state)
/* pthread_self() is the thread pointer on x86-64, and lies a little below it on arm64. */
#define PYTHON_SELF_REACH 4096

/* Whoever includes this file defines these. */
WALK_INLINE struct python_copies *python_copies(struct walk *walk);
/* Less than PYTHON_OBJECT_SIZE bytes; 0 on success. */
WALK_INLINE long python_copy(struct walk *walk, __u64 *copy, __u64 size, __u64 address);
/* 0 if it cannot be read. */
WALK_INLINE __u64 python_peek(struct walk *walk, __u64 address);
/* As walk_emit_runtime(), which has room for a frame and an anchor unless python_is_full(). */
WALK_INLINE void python_emit(struct walk *walk, __u64 value, const __u64 *more, __u32 count);
WALK_INLINE int python_is_full(const struct walk *walk);
/* Is told of each code object, by a hash. */
WALK_FUNCTION int python_report(walk_handle handle, __u64 key);

/* 0 if the string cannot be read. */
WALK_FUNCTION __u64 python_hash_text(walk_handle handle, __u64 address)
{
	struct walk *walk = walk_for(RUNTIME_PYTHON, handle);

	if (!walk)
		return 0;

	__u64 *copy = python_copies(walk)->other;

	if (python_copy(walk, copy, PYTHON_LAYOUT(walk)->text_ascii_size, address))
		return 0;

	struct python_text text = python_text(PYTHON_LAYOUT(walk), copy);
	__u64 tail = text.size < SCRIPT_TAIL_SIZE ? text.size : SCRIPT_TAIL_SIZE;

	__builtin_memset(copy, 0, SCRIPT_TAIL_SIZE);
	if (python_copy(walk, copy, tail, address + text.offset + text.size - tail))
		return 0;
	return script_tail_hash(copy, text.size);
}

/* Makes `code` the code in hand, and works out its identity. Non-zero if it is no code object. */
WALK_FUNCTION int python_identify(walk_handle handle, __u64 code)
{
	struct walk *walk = walk_for(RUNTIME_PYTHON, handle);

	if (!walk)
		return 1;

	const struct python_layout *layout = PYTHON_LAYOUT(walk);
	struct python_state *state = PYTHON_STATE(walk);
	__u64 *copy = python_copies(walk)->code;

	if (python_copy(walk, copy, layout->code_size, code))
		return 1;

	__u64 type = python_word(copy, layout->object_type);
	__u64 file = python_word(copy, layout->code_file);

	/* A program that embeds the library may have its own copy of the type. */
	if (type != walk->runtime.bias + layout->code_type &&
	    python_peek(walk, type + layout->type_name) !=
		    walk->runtime.bias + layout->code_type_name)
		return 1;
	if (file != state->file)
		state->file_hash = python_hash_text(handle, file);
	state->file = file;
	state->code = code;

	__u64 name_hash = python_hash_text(handle, python_word(copy, layout->code_name));

	state->identity =
		python_identity(python_fields_hash(layout, copy), name_hash, state->file_hash);
	return 0;
}

WALK_INLINE void python_enter_cframe(struct walk *walk, __u64 cframe)
{
	const struct python_layout *layout = PYTHON_LAYOUT(walk);
	struct python_state *state = PYTHON_STATE(walk);

	state->cframe = cframe;
	state->frame = python_peek(walk, cframe + layout->cframe_frame);
	state->outer_cframe = python_peek(walk, cframe + layout->cframe_previous);
	if (layout->style == PYTHON_ENTRY_FLAGS && state->outer_cframe)
		state->outer_frame = python_peek(walk, state->outer_cframe + layout->cframe_frame);
}

/* Starts on the frames of `thread`, if it has any and is the sampled one. Leaves a copy of it. */
WALK_FUNCTION int python_try_thread(walk_handle handle, __u64 thread)
{
	struct walk *walk = walk_for(RUNTIME_PYTHON, handle);

	if (!walk)
		return WALK_BAD_FRAME;

	const struct python_layout *layout = PYTHON_LAYOUT(walk);
	struct python_state *state = PYTHON_STATE(walk);
	__u64 *copy = python_copies(walk)->other;

	if (python_copy(walk, copy, layout->thread_size, thread))
		return WALK_UNREADABLE;
	if (state->self - python_word(copy, layout->thread_id) >= PYTHON_SELF_REACH ||
	    python_word(copy, layout->thread_interpreter) != state->interpreter)
		return WALK_GOING;
	state->frame = python_word(copy, layout->thread_frame);
	state->base = layout->thread_base ? python_word(copy, layout->thread_base) : 0;
	if (layout->cframe_previous)
		python_enter_cframe(walk, state->frame);
	/* A state without frames may have been freed, or made for a thread that has yet to run. */
	if (state->frame == state->base)
		state->frame = 0;
	return WALK_GOING;
}

/* Emits the frame in hand, whose code is in hand too. */
WALK_FUNCTION int python_emit_frame(walk_handle handle)
{
	struct walk *walk = walk_for(RUNTIME_PYTHON, handle);

	if (!walk)
		return WALK_BAD_FRAME;

	const struct python_layout *layout = PYTHON_LAYOUT(walk);
	const struct python_state *state = PYTHON_STATE(walk);
	const __u64 *frame = python_copies(walk)->frame, *code = python_copies(walk)->code;
	__u64 copy = layout->code_copies ? python_int(frame, layout->frame_copy) : 0;
	__u32 position = python_int(frame, layout->frame_position);

	/* A call of a class has a frame that only checks what __init__() returns. */
	if (!python_int(code, layout->code_first_line) &&
	    python_word(code, layout->code_name) == state->file)
		return WALK_GOING;
	if (copy) /* the array starts with its length */
		position -=
			python_peek(walk, python_word(code, layout->code_copies) + 8 + 8 * copy);
	else if (layout->code_bytecode)
		position -= state->code + layout->code_bytecode;
	python_emit(walk, PYTHON_WORD(PYTHON_FRAME, (__u64)position),
		    (const __u64[]){state->code, state->identity}, 2);
	return WALK_GOING;
}

/*
 * Ends a run of frames. While the loop starts, the links to its caller are not yet set, so where
 * there is a chain of _PyCFrames, that is believed instead.
 */
WALK_INLINE void python_end_run(struct walk *walk, __u64 anchor)
{
	python_emit(walk, PYTHON_WORD(PYTHON_ANCHOR, anchor), NULL, 0);
	if (PYTHON_LAYOUT(walk)->cframe_previous)
		python_enter_cframe(walk, PYTHON_STATE(walk)->outer_cframe);
}

/* The last word. In a thread of `threading`, the local is the Thread object, which has its name. */
WALK_INLINE __u64 python_end_word(struct walk *walk, int is_whole)
{
	__u64 frame = is_whole ? PYTHON_STATE(walk)->outermost : 0;
	__u64 local = frame ? python_peek(walk, frame + PYTHON_LAYOUT(walk)->frame_locals) : 0;

	return PYTHON_WORD(PYTHON_END, (local & ~7ULL) | !!is_whole);
}

/* Emits the next frame, and moves to its caller or, at the end, to 0. */
WALK_INLINE int python_follow(walk_handle handle, struct walk *walk)
{
	const struct python_layout *layout = PYTHON_LAYOUT(walk);
	struct python_state *state = PYTHON_STATE(walk);
	__u64 *frame = python_copies(walk)->frame, address = state->frame;

	state->frame = 0;
	if (address == state->base)
		return WALK_GOING;
	if (python_is_full(walk))
		return WALK_TOO_DEEP;
	if (python_copy(walk, frame, layout->frame_size, address))
		return WALK_UNREADABLE;
	state->frame = python_word(frame, layout->frame_previous);
	if (layout->style == PYTHON_ENTRY_FRAMES &&
	    (__u8)python_int(frame, layout->frame_entry) >= PYTHON_OWNED_BY_C) {
		python_end_run(walk, address);
		return WALK_GOING;
	}

	/* From 3.14, the pointer's low bits say how it is counted. */
	__u64 code = python_word(frame, layout->frame_code) & ~3ULL;

	if (code != state->code || !code) {
		if (python_identify(handle, code))
			return WALK_BAD_FRAME;
		python_report(handle, script_mix(code, state->identity));
	}
	python_emit_frame(handle);
	state->outermost = address;
	if (layout->style == PYTHON_ENTRY_FLAGS &&
	    ((__u8)python_int(frame, layout->frame_entry) ||
	     (state->frame && state->frame == state->outer_frame)))
		python_end_run(walk, state->cframe);
	return WALK_GOING;
}
