/* SPDX-License-Identifier: (MIT OR GPL-2.0-only) */
/* The hashes by which a reader knows that a name is the one that an interpreter's walker saw. */
#pragma once

#include "bpf/walk.h"

#define SCRIPT_TAIL_SIZE 128U

WALK_INLINE __u64 script_mix(__u64 hash, __u64 value)
{
	hash = (hash ^ value) * 0x9e3779b97f4a7c15ULL;
	return hash ^ hash >> 29;
}

/* `tail` has the last SCRIPT_TAIL_SIZE bytes of `size`, or all of them and zeros. Never 0. */
WALK_INLINE __u64 script_tail_hash(const __u64 *tail, __u64 size)
{
	for (__u32 i = 0; i < SCRIPT_TAIL_SIZE / 8; i++)
		size = script_mix(size, tail[i]);
	return size | 1;
}

#ifndef __bpf__
#include <string.h>

/* What script_hash_text() gives in the kernel for the same bytes. */
static inline __u64 script_hash_bytes(const void *bytes, size_t size)
{
	__u64 tail[SCRIPT_TAIL_SIZE / 8] = {0};
	size_t count = size < sizeof(tail) ? size : sizeof(tail);

	memcpy(tail, (const char *)bytes + size - count, count);
	return script_tail_hash(tail, size);
}
#endif
