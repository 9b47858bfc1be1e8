/* SPDX-License-Identifier: (MIT OR GPL-2.0-only) */
/* What CPython's walker and its reader share: offsets, the words of a sample, and identities. */
#pragma once

#include <stddef.h>

#include "bpf/script_hash.h"

/* How a run of Python frames is tied to the C frame that evaluates it. */
enum python_style {
	PYTHON_CALL_EACH,    /* to 3.10: each frame has its own call of the evaluation loop */
	PYTHON_ENTRY_FLAGS,  /* 3.11: a run ends with a flagged frame, and has a _PyCFrame */
	PYTHON_ENTRY_FRAMES, /* from 3.12: a run is followed by a frame that lies on the C stack */
};

#define PYTHON_OWNED_BY_C 3 /* an entry frame's owner is this or more */
/* The offsets into a thread state, a frame, a code object and a string lie below this. */
#define PYTHON_OBJECT_SIZE 256U

/* Addresses are as linked. Offsets are in bytes, and those that a version lacks are 0. */
struct python_layout {
	__u64 first_interpreter; /* where the list's head is */
	__u64 code_type, code_type_name;
	__u32 interpreter_next, interpreter_threads;
	__u16 style;
	__u16 object_type, type_name;
	__u16 thread_size, thread_next, thread_interpreter, thread_id, thread_frame, thread_base;
	__u16 cframe_frame, cframe_previous; /* if the latter is set, thread_frame is a _PyCFrame */
	__u16 frame_size, frame_previous, frame_code, frame_position, frame_entry, frame_copy;
	__u16 frame_locals;
	__u16 code_size, code_name, code_file, code_lines, code_first_line, code_bytecode;
	__u16 code_copies; /* the threads' own copies of the bytecode, when free-threaded */
	__u16 code_serial; /* a version number, or else what best tells two bodies apart */
	__u16 text_length, text_state, text_ascii_size, text_compact_size, text_kind_shift;
};

_Static_assert(sizeof(struct python_layout) <= sizeof(((struct runtime_entry *)0)->layout),
	       "it lies in a runtime_entry");

/* A record's first word has its kind above a value. */
#define PYTHON_KIND_SHIFT 53
#define PYTHON_WORD(kind, value) ((__u64)(kind) << PYTHON_KIND_SHIFT | PYTHON_VALUE(value))
#define PYTHON_KIND(word) (WORD_VALUE(word) >> PYTHON_KIND_SHIFT)
#define PYTHON_VALUE(word) ((word) & ((1ULL << PYTHON_KIND_SHIFT) - 1))

enum python_kind {
	PYTHON_FRAME,	   /* the position in the bytecode; then the code's address and identity */
	PYTHON_NAMES,	   /* a struct python_names follows, for the next frame */
	PYTHON_ANCHOR,	   /* an address in the C frame that evaluates the frames before it */
	PYTHON_END,	   /* if no frame is missing, 1 + the outermost one's first local */
	PYTHON_TRAMPOLINE, /* among the native frames: one of `-X perf` */
};

/* Code that is new takes its names along, as it may be gone before userspace looks. */
struct python_names {
	char name[128], file[256];
	__u64 first_line;
};

#define PYTHON_NAMES_WORDS (sizeof(struct python_names) / 8)

/* The fields of an object's copy, which has PYTHON_OBJECT_SIZE bytes. */
WALK_INLINE __u64 python_word(const __u64 *object, __u32 offset)
{
	return object[offset % PYTHON_OBJECT_SIZE / 8];
}

WALK_INLINE __u32 python_int(const __u64 *object, __u32 offset)
{
	return python_word(object, offset) >> offset % 8 * 8;
}

/* A string's characters. `width` is 0 unless they follow its header, as they do in a plain str. */
struct python_text {
	__u64 size;
	__u32 offset, width;
};

WALK_INLINE struct python_text python_text(const struct python_layout *layout, const __u64 *header)
{
	/* The bits are the width, three of them, then "compact" and "ASCII". */
	__u32 state = python_int(header, layout->text_state) >> layout->text_kind_shift;
	__u32 width = state & 8 ? state & 7 : 0;

	return (struct python_text){
		python_word(header, layout->text_length) * width,
		state & 16 ? layout->text_ascii_size : layout->text_compact_size, width};
}

/*
 * A code object's identity is a hash of its fields and, in the low half, one of its name and file.
 * Its address and its pointers would not do: what replaces a freed function tends to get them all.
 * The low half is 0 if the strings were not in memory.
 */
WALK_INLINE __u64 python_fields_hash(const struct python_layout *layout, const __u64 *code)
{
	__u64 hash = script_mix(0, python_word(code, layout->code_name));

	hash = script_mix(hash, python_word(code, layout->code_file));
	hash = script_mix(hash, python_word(code, layout->code_lines));
	hash = script_mix(hash, python_int(code, layout->code_first_line));
	return script_mix(hash, python_int(code, layout->code_serial));
}

WALK_INLINE __u64 python_identity(__u64 fields_hash, __u64 name_hash, __u64 file_hash)
{
	__u64 texts = script_mix(script_mix(0, name_hash), file_hash) >> 32 | 1;

	return fields_hash >> 32 << 32 | (name_hash && file_hash ? texts : 0);
}
