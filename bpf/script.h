/* SPDX-License-Identifier: (MIT OR GPL-2.0-only) */
/* What the side walk of any interpreter needs in the kernel. */
#pragma once

#include "bpf/scratch.h"
#include "bpf/script_hash.h"

/* Guesses that all CPUs, processes and runtimes share. A wrong or torn one only costs time. */
struct script_hints {
	__u64 threads[2048]; /* where a thread's state was found, below a tag */
	__u64 seen[4096];    /* four tags each, of functions whose names have been sent */
};

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(struct script_hints));
} script_hints SEC(".maps");

static __always_inline struct script_hints *script_find_hints(void)
{
	__u32 key = 0;

	return bpf_map_lookup_elem(&script_hints, &key);
}

/* 0 if it cannot be read. */
WALK_INLINE __u64 script_peek(struct walk *walk, __u64 address)
{
	__u64 word;

	walk_read(walk, &word, sizeof(word), address);
	return word;
}

/* A walker's copies borrow the stack's window, which is not in use yet. Its end is for hashing. */
#define SCRIPT_COPIES_SIZE (WINDOW_SIZE - SCRIPT_TAIL_SIZE)

WALK_INLINE void *script_copies(struct walk *walk)
{
	return ((struct scratch *)walk)->window;
}

/* Of `size` bytes in the process; 0 if they cannot be read. */
WALK_INLINE __u64 script_hash_range(struct scratch *scratch, __u64 address, __u64 size)
{
	__u64 count = size;
	__u64 *tail = scratch->window + SCRIPT_COPIES_SIZE / 8;

	PIN(count);
	if (count > SCRIPT_TAIL_SIZE)
		count = SCRIPT_TAIL_SIZE;
	__builtin_memset(tail, 0, SCRIPT_TAIL_SIZE);
	if (walk_read(&scratch->walk, tail, count, address + size - count))
		return 0;
	return script_tail_hash(tail, size);
}

WALK_FUNCTION __u64 script_hash_text(__u32 slot, __u64 address, __u64 size)
{
	struct scratch *scratch = scratch_of(slot);

	return WALK_HAS_ANY && scratch ? script_hash_range(scratch, address, size) : 0;
}

/* The native walk keeps room for its frames and their stack pointers. */
WALK_INLINE int script_is_full(const struct walk *walk)
{
	return ((const struct scratch *)walk)->length > MAX_FRAME_WORDS - 2 * MAX_FRAMES - 8;
}

/* Names may take this much of a sample. Those that find no room go with a later one. */
#define SCRIPT_NAMES_LIMIT 2048

enum script_news {
	SCRIPT_SEEN,
	SCRIPT_NEW_NO_ROOM,
	SCRIPT_NEW, /* the caller must put its names in the sample, as it now counts as seen */
};

/* A function that is new takes its names along, as it may be gone before userspace looks. */
static __always_inline enum script_news script_news(const struct scratch *scratch, __u64 key)
{
	struct script_hints *hints = script_find_hints();
	const __u64 ones = 0x0001000100010001ULL;

	if (!hints)
		return SCRIPT_SEEN;

	__u64 *seen = &hints->seen[key % (sizeof(hints->seen) / 8)];
	__u64 differences = *seen ^ (key >> 48) * ones;

	if ((differences - ones) & ~differences & ones << 15) /* one of the four is zero */
		return SCRIPT_SEEN;
	if (scratch->length >= SCRIPT_NAMES_LIMIT)
		return SCRIPT_NEW_NO_ROOM;
	*seen = *seen << 16 | key >> 48;
	return SCRIPT_NEW;
}

/*
 * For a function that is new: has userspace look at once, and gives room for `count` words of its
 * names, a constant, in a record that starts with `value`. Otherwise NULL.
 */
static __always_inline void *script_report(struct scratch *scratch, __u64 key, __u64 value,
					   __u32 count)
{
	enum script_news news = script_news(scratch, key);

	if (news != SCRIPT_SEEN)
		walk_notice(&scratch->walk, key);

	__u64 *room = news == SCRIPT_NEW ? scratch_extend(&scratch->walk, 1 + count) : NULL;

	if (!room)
		return NULL;
	*room = (TAG_RUNTIME + count) << WORD_TAG_SHIFT | WORD_VALUE(value);
	return room + 1;
}

#define SCRIPT_STEPS_PER_LOOP 64

#define SCRIPT_REPEAT(step) \
	int stop = WALK_GOING; \
	_Pragma("clang loop unroll(disable)") for (__u32 i = 0; i < SCRIPT_STEPS_PER_LOOP && \
								stop == WALK_GOING; \
						   i++) stop = step(slot); \
	return stop

/*
 * Defines step_all(slot), which calls the WALK_FUNCTION step(slot) for as long as that gives
 * WALK_GOING, up to 4,096 times. Two loops verify quickly, and Linux 5.10 has no bpf_loop().
 * A step is the sixth of the eight calls that may nest.
 */
#define SCRIPT_LOOP(step) \
	WALK_FUNCTION int step##_some(__u32 slot) \
	{ \
		SCRIPT_REPEAT(step); \
	} \
	static __always_inline int step##_all(__u32 slot) \
	{ \
		SCRIPT_REPEAT(step##_some); \
	}
