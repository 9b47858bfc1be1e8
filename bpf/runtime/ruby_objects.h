/* SPDX-License-Identifier: (MIT OR GPL-2.0-only) */
/* Ruby's objects, as both the walker and the reader look into them. */
#pragma once

#include "bpf/runtime/ruby_types.h"
#include "bpf/script_hash.h"

/* Userspace defines ruby_memory and ruby_read(), which is true on success, before this file. */
#ifdef __bpf__
typedef struct walk ruby_memory;
#define ruby_read(memory, buffer, size, address) (!walk_read(memory, buffer, size, address))
#endif

/* An object's first word has its type, and flags. */
#define RUBY_TYPE(flags) ((flags)&0x1f)
#define RUBY_CLASS 0x02
#define RUBY_MODULE 0x03
#define RUBY_STRING 0x05
#define RUBY_ARRAY 0x07
#define RUBY_INCLUDED_MODULE 0x1c
#define RUBY_INTERNAL_TYPE(flags) ((flags)&0xf01f)
#define RUBY_SPECIAL_VARIABLES 0x201a
#define RUBY_METHOD_ENTRY 0x601a
#define RUBY_STRING_IS_APART (1 << 13)
#define RUBY_ARRAY_IS_EMBEDDED (1 << 13)
#define RUBY_IDS_PER_ARRAY 512
/* An operator's ID is its serial, below 200. The other serials follow, and are shifted. */
#define RUBY_OPERATOR_IDS 1024

/* The start of rb_iseq_constant_body. */
struct ruby_body {
	__u32 type, size;
	__u64 instructions, parameters[6];
	__u64 path, base_label, label;
	__u32 first_line, rest;
};

struct ruby_entry {
	__u64 flags, class, definition;
};

/* The end of rb_method_definition_t. No two definitions have one serial. */
#define RUBY_DEFINITION_NAME 32
struct ruby_definition {
	__u64 id, serial;
};

struct ruby_method {
	struct ruby_entry entry;
	struct ruby_definition definition;
};

struct ruby_text {
	__u64 address, size;
};

WALK_INLINE __u64 ruby_peek(ruby_memory *memory, __u64 address)
{
	__u64 word;

	return ruby_read(memory, &word, sizeof(word), address) ? word : 0;
}

/* nil, true, false, numbers and static symbols are not. */
WALK_INLINE int ruby_is_object(__u64 value)
{
	return value > 8 && !(value & 7);
}

/* Its size is 0 unless `value` is a string. */
WALK_INLINE struct ruby_text ruby_text(const struct ruby_layout *layout, ruby_memory *memory,
				       __u64 value)
{
	__u64 words[4];

	if (!ruby_read(memory, words, sizeof(words), value) || RUBY_TYPE(words[0]) != RUBY_STRING)
		return (struct ruby_text){0, 0};
	if (words[0] & RUBY_STRING_IS_APART)
		return (struct ruby_text){words[3], words[2]};
	return layout->version == 301 ? (struct ruby_text){value + 16, words[0] >> 14 & 31}
				      : (struct ruby_text){value + 24, words[2]};
}

/* 0 unless `array` is one, and is that long. */
WALK_INLINE __u64 ruby_element(const struct ruby_layout *layout, ruby_memory *memory, __u64 array,
			       __u64 index)
{
	__u64 flags = ruby_peek(memory, array);

	if (RUBY_TYPE(flags) != RUBY_ARRAY)
		return 0;
	if (flags & RUBY_ARRAY_IS_EMBEDDED)
		return index < (flags >> 15 & (layout->version == 301 ? 3 : 127))
			       ? ruby_peek(memory, array + 16 + 8 * index)
			       : 0;
	return index < ruby_peek(memory, array + 16)
		       ? ruby_peek(memory, ruby_peek(memory, array + 32) + 8 * index)
		       : 0;
}

/* The string that an ID stands for. The table has arrays of pairs of a string and a symbol. */
WALK_INLINE __u64 ruby_id_string(const struct ruby_layout *layout, ruby_memory *memory, __u64 bias,
				 __u64 id)
{
	__u64 serial = id > RUBY_OPERATOR_IDS ? id >> 4 : id;
	__u64 pairs = ruby_element(layout, memory, ruby_peek(memory, bias + layout->ids),
				   serial / RUBY_IDS_PER_ARRAY);

	return ruby_element(layout, memory, pairs, serial % RUBY_IDS_PER_ARRAY * 2);
}

/* A body's path is a string, or a pair of the path as given and the real one, which may be nil. */
WALK_INLINE __u64 ruby_path_string(const struct ruby_layout *layout, ruby_memory *memory,
				   __u64 path)
{
	__u64 real = ruby_element(layout, memory, path, 1);

	if (!real)
		return path;
	return ruby_is_object(real) ? real : ruby_element(layout, memory, path, 0);
}

WALK_INLINE __u32 ruby_first_line(const struct ruby_layout *layout, const struct ruby_body *body)
{
	__s32 line = (__s32)body->first_line >> (layout->version == 301);

	return line > 0 ? line : 0;
}

/* It has no address of an object, since the collector moves those. */
WALK_INLINE __u32 ruby_body_identity(const struct ruby_body *body, __u64 label_hash,
				     __u64 path_hash)
{
	__u64 hash = script_mix(body->instructions, (__u64)body->size << 32 | body->first_line);

	return script_mix(script_mix(hash, label_hash), path_hash) >> 32;
}

/* Reads a method entry, and returns its identity, or 0 if it is none. */
WALK_INLINE __u32 ruby_read_method(ruby_memory *memory, __u64 entry, struct ruby_method *method)
{
	if (!ruby_read(memory, &method->entry, sizeof(method->entry), entry) ||
	    RUBY_INTERNAL_TYPE(method->entry.flags) != RUBY_METHOD_ENTRY ||
	    !ruby_read(memory, &method->definition, sizeof(method->definition),
		       method->entry.definition + RUBY_DEFINITION_NAME))
		return 0;

	__u64 hash = script_mix(method->entry.class, method->entry.definition << 16);

	hash = script_mix(script_mix(hash, method->definition.id), method->definition.serial);
	return hash >> 32 | 1;
}
