/* SPDX-License-Identifier: (MIT OR GPL-2.0-only) */
/* Finds a thread-local variable of the sampled thread. runtime/tls.h works out where it is. */
#pragma once

#include "bpf/walk.h"

/* An offset from the thread pointer is less than this, and no address or relocation is. */
#define TLS_MAX_OFFSET (1 << 22)

struct tls_place {
	__s64 offset; /* from the thread pointer, or in the module's block */
	__u32 module; /* its index in the thread's table of blocks, or 0 for the former */
	__s16 table;  /* where that table's address is, from the thread pointer */
	__u16 entry_size;
};

#ifdef __bpf__
#include "bpf/arch.h"

WALK_INLINE __u64 tls_peek(struct walk *walk, __u64 address)
{
	__u64 word;

	walk_read(walk, &word, sizeof(word), address);
	return word;
}

/* The variable's first word, or 0. A thread gets a library's block when it first uses it. */
WALK_INLINE __u64 tls_read(struct walk *walk, const struct tls_place *place)
{
	__u64 base = arch_thread_pointer((struct task_struct *)bpf_get_current_task());

	if (place->module) {
		__u64 table = tls_peek(walk, base + place->table);

		/* glibc's length comes before the table, and musl's is its first entry. */
		if (tls_peek(walk, place->entry_size == 8 ? table : table - 16) < place->module)
			return 0;
		base = tls_peek(walk, table + (__u64)place->module * place->entry_size);
		if (base + 1 <= 1)
			return 0;
	}
	return tls_peek(walk, base + place->offset);
}

/*
 * Likewise by the two words that the loader has filled in, which differ between processes of one
 * file, as with LD_PRELOAD. They are a module and an offset, or on arm64 a descriptor.
 */
WALK_INLINE __u64 tls_read_slot(struct walk *walk, struct tls_place place, __u64 slot)
{
#if REGISTER_LR == 30 /* arm64 */
	/* Its argument is an offset from the thread pointer, or else points to such a pair. */
	slot = tls_peek(walk, slot + 8);
	if (slot < TLS_MAX_OFFSET)
		return slot ? tls_read(walk, &(struct tls_place){.offset = slot}) : 0;
#endif
	place.module = tls_peek(walk, slot);
	place.offset = tls_peek(walk, slot + 8);
	return place.module ? tls_read(walk, &place) : 0;
}
#endif
