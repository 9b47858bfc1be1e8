/* SPDX-License-Identifier: (MIT OR GPL-2.0-only) */
/* The state of a walk over CPython's frames, and how it identifies their code objects. */
#pragma once

#include "bpf/runtime/python_types.h"
#include "bpf/scratch.h"

struct python_walk {
	__u64 self;		 /* the sampled thread's thread pointer */
	__u64 interpreter, next; /* the one in hand, and the one after it */
	__u64 thread;		 /* the next state to look at, in search of the sampled thread's */
	__u64 frame, base;	 /* the next frame, and the one at which the chain ends */
	__u64 cframe, outer_cframe;
	__u64 code, identity; /* of the last frame, which recursion repeats */
	__u64 file, file_hash;
};

/* Copies of what is being read. They borrow the stack's window, which is not in use yet. */
struct python_copies {
	__u64 frame[PYTHON_OBJECT_SIZE / 8], code[PYTHON_OBJECT_SIZE / 8];
	__u64 other[PYTHON_OBJECT_SIZE / 8];
};

_Static_assert(sizeof(struct python_walk) <= sizeof(((struct walk *)0)->runtime_state) &&
		       sizeof(struct python_copies) <= WINDOW_SIZE,
	       "they lie in the scratch");

#define PYTHON_LAYOUT(scratch) ((const struct python_layout *)(scratch)->walk.runtime.layout)
#define PYTHON_WALK(scratch) ((struct python_walk *)(scratch)->walk.runtime_state)
#define PYTHON_COPIES(scratch) ((struct python_copies *)(scratch)->window)

/* Guesses that all CPUs and processes share. A wrong or torn one only costs time. */
struct python_hints {
	__u64 threads[2048]; /* where a thread's state was found, below a tag */
	__u64 seen[4096];    /* four tags each, of code that has been reported */
};

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(struct python_hints));
} python_hints SEC(".maps");

static __always_inline struct python_hints *python_find_hints(void)
{
	__u32 key = 0;

	return bpf_map_lookup_elem(&python_hints, &key);
}

/* 0 on success. */
static __always_inline long python_copy(__u64 *copy, __u64 size, __u64 address)
{
	PIN(size);
	return bpf_probe_read_user(copy, size % PYTHON_OBJECT_SIZE, (const void *)address);
}

/* 0 if it cannot be read. */
static __always_inline __u64 python_peek(__u64 address)
{
	__u64 word;

	bpf_probe_read_user(&word, sizeof(word), (const void *)address);
	return word;
}

/* 0 if the string cannot be read. */
WALK_FUNCTION __u64 python_hash_text(__u32 slot, __u64 address)
{
	struct scratch *scratch = scratch_of(slot);

	if (!scratch)
		return 0;

	__u64 *copy = PYTHON_COPIES(scratch)->other;

	if (python_copy(copy, PYTHON_LAYOUT(scratch)->text_ascii_size, address))
		return 0;

	struct python_text text = python_text(PYTHON_LAYOUT(scratch), copy);
	__u64 tail = text.size < PYTHON_TAIL_SIZE ? text.size : PYTHON_TAIL_SIZE;

	__builtin_memset(copy, 0, PYTHON_TAIL_SIZE);
	if (python_copy(copy, tail, address + text.offset + text.size - tail))
		return 0;
	return python_text_hash(copy, text.size);
}

/* Copies a string if it is ASCII and fits; otherwise leaves `to` empty. */
static __always_inline void python_copy_ascii(struct scratch *scratch, char *to, __u64 room,
					      __u32 field)
{
	const struct python_layout *layout = PYTHON_LAYOUT(scratch);
	struct python_copies *copies = PYTHON_COPIES(scratch);
	__u64 address = python_word(copies->code, field);

	python_copy(copies->other, layout->text_ascii_size, address);

	struct python_text text = python_text(layout, copies->other);

	if (text.offset != layout->text_ascii_size || text.size >= room ||
	    bpf_probe_read_user_str(to, room, (const void *)(address + text.offset)) < 0)
		*to = '\0';
}

/* Names may take this much of a sample. Those that find no room go with a later one. */
#define PYTHON_NAMES_LIMIT 2048

/* If the code in hand is new, sends its names, and has userspace read its lines at once. */
WALK_FUNCTION int python_report(__u32 slot, __u64 key)
{
	struct scratch *scratch = scratch_of(slot);
	struct python_hints *hints = python_find_hints();
	const __u64 ones = 0x0001000100010001ULL;

	if (!scratch || !hints)
		return 0;

	__u64 *seen = &hints->seen[key % (sizeof(hints->seen) / 8)];
	__u64 differences = *seen ^ (key >> 48) * ones;

	if ((differences - ones) & ~differences & ones << 15) /* one of the four is zero */
		return 0;
	walk_notice(&scratch->walk, key);

	__u64 *room = scratch->length < PYTHON_NAMES_LIMIT
			      ? scratch_extend(&scratch->walk, 1 + PYTHON_NAMES_WORDS)
			      : NULL;

	if (!room)
		return 0;

	struct python_names *names = (struct python_names *)(room + 1);

	*seen = *seen << 16 | key >> 48;
	*room = (TAG_RUNTIME + PYTHON_NAMES_WORDS) << WORD_TAG_SHIFT | PYTHON_WORD(PYTHON_NAMES, 0);
	python_copy_ascii(scratch, names->name, sizeof(names->name),
			  PYTHON_LAYOUT(scratch)->code_name);
	python_copy_ascii(scratch, names->file, sizeof(names->file),
			  PYTHON_LAYOUT(scratch)->code_file);
	return 0;
}

/* Makes `code` the code in hand, and works out its identity. Non-zero if it is no code object. */
WALK_FUNCTION int python_identify(__u32 slot, __u64 code)
{
	struct scratch *scratch = scratch_of(slot);

	if (!scratch)
		return 1;

	const struct python_layout *layout = PYTHON_LAYOUT(scratch);
	struct python_walk *walk = PYTHON_WALK(scratch);
	__u64 *copy = PYTHON_COPIES(scratch)->code;

	if (python_copy(copy, layout->code_size, code))
		return 1;

	__u64 type = python_word(copy, layout->object_type);
	__u64 file = python_word(copy, layout->code_file);

	/* A program that embeds the library may have its own copy of the type. */
	if (type != layout->code_type &&
	    python_peek(type + layout->type_name) != layout->code_type_name)
		return 1;
	if (file != walk->file)
		walk->file_hash = python_hash_text(slot, file);
	walk->file = file;
	walk->code = code;

	__u64 name_hash = python_hash_text(slot, python_word(copy, layout->code_name));

	walk->identity =
		python_identity(python_fields_hash(layout, copy), name_hash, walk->file_hash);
	return 0;
}
