/* SPDX-License-Identifier: (MIT OR GPL-2.0-only) */
/* Where one CPU builds a sample, and the kernel's side of the functions in walk.h. */
#pragma once

#include "bpf/maps.h"
#include "bpf/walk.h"

#define WINDOW_SIZE 1024U
#define NO_WINDOW 8
#define CACHED_RULES 512U
#define NOTICED_KEYS 2048U
/* Frames rarely fill their part, and the stack's copy gets what they leave. */
#define RECORD_WORDS (4096U + COPY_PAGES * COPY_PAGE / 8)

struct cached_rule {
	__u64 generation, address;
	struct unwind_rule rule;
};

struct scratch {
	struct walk walk; /* first, so that a walk is its scratch */
	__u32 slot;
	__u32 wake;
	__u32 length; /* of `words` */
	__u32 saw_generated;
	__u64 claims; /* on a probe's slot */
	__u64 began;
	__u64 loader_slot;     /* of the process that gave the walk its runtimes */
	__u64 misses, drained; /* since the ring was drained to that position */
	__u64 threads_paid; /* until when the wake-ups for new threads have used their allowance */
	__u64 window_start;
	struct mapping_entry mapping; /* the last one found, and likewise for the chunk */
	struct chunk_key chunk_key;
	struct chunk_entry chunk;
	struct {
		__u32 low, high;
	} search;
	struct stack_rest rest;
	__u64 chain; /* how far the frame pointers have been followed, in search of other stacks */
	__u64 window[WINDOW_SIZE / 8];
	struct cached_rule rules[CACHED_RULES];
	__u16 noticed[NOTICED_KEYS];
	struct sample_record record;
	__u64 words[RECORD_WORDS];
};

/* An ordinary array with a slot for each CPU, and more for probes: a per-CPU value cannot be this
 * large. */
MAP(scratches, BPF_MAP_TYPE_ARRAY, __u32, struct scratch, 0);

static __always_inline struct scratch *scratch_of(__u32 slot)
{
	return bpf_map_lookup_elem(&scratches, &slot);
}

/* Keeps the compiler from checking one copy of a value and using another. */
#define PIN(value) __asm__ volatile("" : "+r"(value))

static __always_inline __u64 scratch_hash(__u64 key)
{
	return key * 0x9e3779b97f4a7c15ULL >> 32;
}

WALK_INLINE struct walk *walk_of(walk_handle handle)
{
	return (struct walk *)scratch_of(handle);
}

#define scratch_for(kind, slot) ((struct scratch *)walk_for(kind, slot))

/* One read serves several frames. A window is aligned, so it never spans two pages. */
WALK_FUNCTION __u64 scratch_stack_word(__u32 slot, __u64 address)
{
	struct scratch *scratch = scratch_of(slot);
	__u64 start = address & ~(WINDOW_SIZE - 8ULL); /* a misaligned address matches no window */

	if (!scratch)
		return 0;
	if (start != scratch->window_start) {
		if (address % 8 ||
		    bpf_probe_read_user(scratch->window, WINDOW_SIZE, (void *)start)) {
			scratch->window_start = NO_WINDOW;
			scratch->walk.unreadable = 1;
			return 0;
		}
		scratch->window_start = start;
	}
	return scratch->window[address % WINDOW_SIZE / 8];
}

WALK_SUPPLIED __u64 walk_stack_word(struct walk *walk, __u64 address)
{
	return scratch_stack_word(((struct scratch *)walk)->slot, address);
}

WALK_SUPPLIED long walk_read(struct walk *walk, void *buffer, __u32 size, __u64 address)
{
	(void)walk;
	return bpf_probe_read_user(buffer, size, (const void *)address);
}

/* Room for `count` more words, or NULL. */
static __always_inline __u64 *scratch_extend(struct walk *walk, __u32 count)
{
	struct scratch *scratch = (struct scratch *)walk;
	__u64 length = scratch->length;

	PIN(length);
	if (length > MAX_FRAME_WORDS - count)
		return NULL;
	scratch->length = length + count;
	return &scratch->words[length];
}

WALK_SUPPLIED int walk_emit(struct walk *walk, __u64 word)
{
	__u64 *room = scratch_extend(walk, 1);

	if (room)
		*room = word;
	return !room;
}

WALK_SUPPLIED int walk_emit_runtime(struct walk *walk, __u64 value, const __u64 *more, __u32 count)
{
	__u64 *room = scratch_extend(walk, 1 + count);

	if (!room)
		return 1;
	room[0] = (TAG_RUNTIME + count) << WORD_TAG_SHIFT | WORD_VALUE(value);
	for (__u32 i = 0; i < count; i++)
		room[1 + i] = more[i];
	return 0;
}

/* Has this sample wake userspace if this CPU has not seen `key` lately. */
static __always_inline void scratch_notice(struct scratch *scratch, __u64 key)
{
	__u64 hash = scratch_hash(key);
	__u16 *seen = &scratch->noticed[hash % NOTICED_KEYS];

	scratch->wake |= *seen ^ (__u16)(hash >> 16);
	*seen = hash >> 16;
}

WALK_SUPPLIED void walk_notice(struct walk *walk, __u64 key)
{
	struct scratch *scratch = (struct scratch *)walk;

	scratch_notice(scratch, key ^ scratch->record.stamp.start_time);
}

#define THREAD_WAKE_INTERVAL 50000000ULL
#define THREAD_WAKE_BURST 20

/*
 * A new thread's name is read at once, as it may not last. With a thread for each request that
 * would follow every tick, where no tick falls: the next sample would then stand for our time too.
 */
WALK_FUNCTION int scratch_notice_thread(__u32 slot)
{
	struct scratch *scratch = scratch_of(slot);

	if (!scratch || scratch->wake ||
	    scratch->threads_paid > scratch->record.time + THREAD_WAKE_BURST * THREAD_WAKE_INTERVAL)
		return 0;
	walk_notice(&scratch->walk, scratch->record.tid);
	if (!scratch->wake)
		return 0;
	if (scratch->threads_paid < scratch->record.time)
		scratch->threads_paid = scratch->record.time;
	scratch->threads_paid += THREAD_WAKE_INTERVAL;
	return 0;
}
