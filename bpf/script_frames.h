/* SPDX-License-Identifier: (MIT OR GPL-2.0-only) */
/* Emits the words of script_frame_types.h. A walker has only to find a frame's strings and lines.
 */
#pragma once

#include "bpf/script.h"
#include "bpf/script_frame_types.h"

#define SCRIPT_OBJECT_WORDS 16U

struct script_work {
	__u64 texts[SCRIPT_TEXTS]; /* the next frame's, which the walker sets */
	__u64 hashed[SCRIPT_TEXTS], hashes[SCRIPT_TEXTS]; /* the last frame's, which often repeat */
	__u64 outer[SCRIPT_OBJECT_WORDS], inner[SCRIPT_OBJECT_WORDS]; /* for the walker's copies */
	char text[SCRIPT_TEXT_SIZE];
};

_Static_assert(sizeof(struct script_work) <= SCRIPT_COPIES_SIZE, "it fits");

#define SCRIPT_WORK(walk) ((struct script_work *)script_copies(walk))
/* Names are sent again every 34 s, so a reader that has dropped or missed them gets them back. */
#define SCRIPT_RESEND_SHIFT 35

WALK_INLINE void script_start(struct walk *walk)
{
	for (__u32 i = 0; i < SCRIPT_TEXTS; i++) {
		SCRIPT_WORK(walk)->hashed[i] = SCRIPT_TEXT_LOST;
		SCRIPT_WORK(walk)->hashes[i] = 0;
	}
}

/* Of a C string, or of "" for address 0; 0 if it cannot be read. */
WALK_FUNCTION __u64 script_hash_string(__u32 slot, __u64 address)
{
	struct walk *walk = walk_of(slot);

	if (!WALK_HAS_ANY || !walk)
		return 0;

	long size = address ? bpf_probe_read_user_str(SCRIPT_WORK(walk)->text, SCRIPT_TEXT_SIZE,
						      (const void *)address)
			    : 1;

	return size > 0 ? script_hash_range((struct scratch *)walk, address, size - 1) : 0;
}

WALK_FUNCTION int script_send_string(__u32 slot, __u64 address, __u64 which)
{
	struct scratch *scratch = scratch_of(slot);
	const __u32 most = SCRIPT_TEXT_SIZE / 8;

	if (!WALK_HAS_ANY || !scratch || !address)
		return 0;

	__u64 *room = scratch_extend(&scratch->walk, 1 + most);

	if (!room)
		return 0;

	long size = bpf_probe_read_user_str(room + 1, SCRIPT_TEXT_SIZE, (const void *)address);
	__u64 count = size > 0 ? ((__u64)size + 7) / 8 : 0;

	*room = (TAG_RUNTIME + count) << WORD_TAG_SHIFT | SCRIPT_WORD(SCRIPT_TEXT, which);
	scratch->length -= most - count;
	return 0;
}

/* Emits the frame whose strings are in SCRIPT_WORK(), after those if it is new. Only a step
 * may call it, as it makes the last call that the verifier allows. */
WALK_FUNCTION int script_emit_frame(__u32 slot, __u32 line, __u32 first_line)
{
	struct scratch *scratch = scratch_of(slot);

	if (!WALK_HAS_ANY || !scratch)
		return WALK_BAD_FRAME;

	struct script_work *work = SCRIPT_WORK(&scratch->walk);
	__u64 lines = (line | first_line) > SCRIPT_LINE_MASK
			      ? 0
			      : (__u64)first_line << SCRIPT_LINE_BITS | line;

#pragma clang loop unroll(full)
	for (__u32 i = 0; i < SCRIPT_TEXTS; i++) {
		if (work->texts[i] != work->hashed[i])
			work->hashes[i] = script_hash_string(slot, work->texts[i]);
		work->hashed[i] = work->texts[i];
	}

	__u64 identity = script_identity(work->hashes);
	__u64 key = script_mix(identity, scratch->record.time >> SCRIPT_RESEND_SHIFT);
	enum script_news news = identity ? script_news(scratch, key) : SCRIPT_NEW_NO_ROOM;

	if (news == SCRIPT_NEW_NO_ROOM)
		walk_notice(&scratch->walk, identity ?: work->texts[SCRIPT_NAME]);
#pragma clang loop unroll(full)
	for (__u32 i = 0; i < SCRIPT_TEXTS; i++)
		if (news == SCRIPT_NEW)
			script_send_string(slot, work->texts[i], i);

	__u64 *room = scratch_extend(&scratch->walk, 2 + SCRIPT_TEXTS);

	if (!room)
		return WALK_TOO_DEEP;
	room[0] = (TAG_RUNTIME + 1 + SCRIPT_TEXTS) << WORD_TAG_SHIFT |
		  SCRIPT_WORD(SCRIPT_FRAME, lines);
	room[1] = identity;
	__builtin_memcpy(room + 2, work->texts, sizeof(work->texts));
	return WALK_GOING;
}

WALK_INLINE void script_end_run(struct walk *walk)
{
	walk_emit_runtime(walk, SCRIPT_WORD(SCRIPT_RUN, 0), NULL, 0);
}

WALK_INLINE int script_end(struct walk *walk, int stop)
{
	return walk_emit_runtime(walk, SCRIPT_WORD(SCRIPT_END, stop == WALK_WHOLE), NULL, 0);
}
