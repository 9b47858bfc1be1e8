/* SPDX-License-Identifier: (MIT OR GPL-2.0-only) */
/* Copies the sampled thread's OpenTelemetry context: its trace, its span and its attributes. */
#pragma once

#include "bpf/tls.h"

#define OTEL_RECORD_WORDS 80U

/* As OTEP 4947 lays it out. Each attribute is a key's index, a length and that many bytes. */
struct otel_record {
	__u8 trace_id[16], span_id[8];
	__u8 is_valid, flags;
	__u16 size;
	__u8 attributes[];
};

WALK_UNUSED_HOOK(otel_step)
WALK_UNUSED_HOOK(otel_note_rest)

#ifdef __bpf__
#include "bpf/scratch.h"

/* The runtime's layout is a struct tls_place. */
WALK_FUNCTION int otel_walk(__u32 slot)
{
	struct scratch *scratch = scratch_for(RUNTIME_OTEL, slot);

	if (!scratch)
		return 0;

	struct walk *walk = &scratch->walk;
	__u64 address = tls_read(walk, (const struct tls_place *)walk->runtime.layout);
	struct otel_record head;

	if (!address || walk_read(walk, &head, sizeof(head), address) || head.is_valid != 1)
		return 0;

	__u64 size = sizeof(head) + head.size, *room = scratch_extend(walk, 1 + OTEL_RECORD_WORDS);

	PIN(size);
	if (size > OTEL_RECORD_WORDS * 8ULL)
		size = OTEL_RECORD_WORDS * 8ULL;
	if (!room)
		return 0;
	walk_read(walk, room + 1, size, address);
	*room = (TAG_RUNTIME + (size + 7) / 8) << WORD_TAG_SHIFT;
	scratch->length -= OTEL_RECORD_WORDS - (size + 7) / 8;
	return 0;
}
#endif
