/* SPDX-License-Identifier: (MIT OR GPL-2.0-only) */
/* Copies the pprof labels of the goroutine that the sampled thread runs. */
#pragma once

#include "bpf/arch.h"
#include "bpf/tls.h"

#define GO_MAX_LABELS 16U
#define GO_KEY_SIZE 48U
#define GO_VALUE_SIZE 128U

struct go_layout {
	struct tls_place g; /* on x86-64 */
	__u16 g_register;   /* on other CPUs, or 0 */
	__u16 g_m, m_curg, g_labels;
	__u16 labels_are_map; /* and not a slice, as from Go 1.24 */
};

/*
 * A sample has one word with the number of labels, and then a frame for each that was read. Its
 * first word has the key's true length above the value's.
 */
struct go_label {
	char key[GO_KEY_SIZE], value[GO_VALUE_SIZE];
};

#define GO_LABEL_WORDS (sizeof(struct go_label) / 8)
#define GO_LENGTH_BITS 24
#define GO_LENGTH(word) ((word) & ((1U << GO_LENGTH_BITS) - 1))

WALK_UNUSED_HOOK(go_step)
WALK_UNUSED_HOOK(go_note_rest)

struct go_string {
	__u64 bytes, length;
};

/* The start of a map, whose buckets each have eight hash bytes, keys and values, and a link. */
struct go_map {
	__u64 count;
	__u8 flags, bucket_bits;
	__u64 buckets;
};

#define GO_BUCKET_SLOTS 8
#define GO_BUCKET_SIZE 272
#define GO_MAX_BUCKETS 4U /* which a map of GO_MAX_LABELS has; each may link to one more */
#define GO_LEAST_HASH 5	  /* lower bytes mark slots that are empty */

#ifdef __bpf__
#include <stddef.h>

#include "bpf/scratch.h"

#define GO_PAIRS_A_READ 4

WALK_INLINE long go_copy(struct walk *walk, char *to, __u64 room, const struct go_string *from)
{
	__u64 size = from->length;

	PIN(size);
	if (size > room)
		size = room;
	return walk_read(walk, to, size, from->bytes);
}

WALK_FUNCTION int go_emit_label(__u32 slot, __u64 key, __u64 key_length, __u64 value, __u64 length)
{
	struct scratch *scratch = scratch_for(RUNTIME_GO, slot);
	struct go_string strings[2] = {{key, key_length}, {value, length}};

	if (!scratch)
		return 0;

	struct walk *walk = &scratch->walk;
	__u64 *room = scratch_extend(walk, 1 + GO_LABEL_WORDS);

	if (!room)
		return 0;

	struct go_label *label = (struct go_label *)(room + 1);

	*room = (TAG_RUNTIME + GO_LABEL_WORDS) << WORD_TAG_SHIFT |
		GO_LENGTH(strings[0].length) << GO_LENGTH_BITS | GO_LENGTH(strings[1].length);
	if (go_copy(walk, label->key, GO_KEY_SIZE, &strings[0]) ||
	    go_copy(walk, label->value, GO_VALUE_SIZE, &strings[1]))
		scratch->length -= 1 + GO_LABEL_WORDS;
	return 0;
}

/* Non-zero if it is full, and so may have overflowed. */
WALK_FUNCTION int go_emit_bucket(__u32 slot, __u64 bucket)
{
	struct walk *walk = walk_for(RUNTIME_GO, slot);
	__u64 hashes = walk && bucket ? tls_peek(walk, bucket) : 0;
	struct go_string key, value;
	int is_full = hashes >> 8 * (GO_BUCKET_SLOTS - 1) >= GO_LEAST_HASH;

#pragma clang loop unroll(disable)
	for (__u64 i = 0; i < GO_BUCKET_SLOTS && hashes; i++, hashes >>= 8)
		if ((__u8)hashes >= GO_LEAST_HASH &&
		    !walk_read(walk, &key, sizeof(key), bucket + 8 + 16 * i) &&
		    !walk_read(walk, &value, sizeof(value),
			       bucket + 8 + 16 * (GO_BUCKET_SLOTS + i)))
			go_emit_label(slot, key.bytes, key.length, value.bytes, value.length);
	return is_full;
}

/* Reads cost more than anything else here, so one takes the headers of several labels. */
WALK_FUNCTION int go_emit_pairs(__u32 slot, __u64 address, __u64 count)
{
	struct walk *walk = walk_for(RUNTIME_GO, slot);
	struct go_string pairs[GO_PAIRS_A_READ][2] = {};
	__u64 size = count * sizeof(*pairs);

	PIN(size);
	if (size > sizeof(pairs))
		size = sizeof(pairs);
	if (!walk || walk_read(walk, pairs, size, address))
		return 0;
#pragma clang loop unroll(full)
	for (__u64 i = 0; i < GO_PAIRS_A_READ; i++)
		if (i < count)
			go_emit_label(slot, pairs[i][0].bytes, pairs[i][0].length,
				      pairs[i][1].bytes, pairs[i][1].length);
	return 0;
}

/* A thread that is on its system stack, or in C, still works for its goroutine. */
WALK_INLINE __u64 go_find_labels(struct walk *walk, const struct go_layout *layout)
{
	__u64 g = REGISTER_LR < 0 ? tls_read(walk, &layout->g)
				  : walk->frame.regs[layout->g_register % 32];
	__u64 m = g ? tls_peek(walk, g + layout->g_m) : 0;
	__u64 current = m ? tls_peek(walk, m + layout->m_curg) : 0;

	/* In C, the register may hold anything. */
	if (!current || (current != g && tls_peek(walk, current + layout->g_m) != m))
		return 0;
	return tls_peek(walk, current + layout->g_labels);
}

WALK_FUNCTION int go_walk(__u32 slot)
{
	struct walk *walk = walk_for(RUNTIME_GO, slot);

	if (!walk)
		return 0;

	const struct go_layout *layout = (const struct go_layout *)walk->runtime.layout;
	__u64 labels = go_find_labels(walk, layout);
	struct go_string slice;
	struct go_map map;

	if (labels && !layout->labels_are_map && !walk_read(walk, &slice, sizeof(slice), labels)) {
		walk_emit_runtime(walk, GO_LENGTH(slice.length), NULL, 0);
#pragma clang loop unroll(disable)
		for (__u64 i = 0; i < GO_MAX_LABELS && i < slice.length; i += GO_PAIRS_A_READ)
			go_emit_pairs(slot, slice.bytes + 32 * i, slice.length - i);
	} else if (labels && !walk_read(walk, &map, sizeof(map), tls_peek(walk, labels))) {
		walk_emit_runtime(walk, GO_LENGTH(map.count), NULL, 0);
#pragma clang loop unroll(disable)
		for (__u64 i = 0; i < GO_MAX_BUCKETS && !(i >> (map.bucket_bits & 63)); i++) {
			__u64 bucket = map.buckets + GO_BUCKET_SIZE * i;

			if (go_emit_bucket(slot, bucket))
				go_emit_bucket(slot, tls_peek(walk, bucket + GO_BUCKET_SIZE - 8));
		}
	}
	return 0;
}
#endif
