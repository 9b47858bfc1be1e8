/* SPDX-License-Identifier: (MIT OR GPL-2.0-only) */
/* What HotSpot's walker shares with its reader. */
#pragma once

#include "bpf/walk.h"

#define HOTSPOT_HEAPS 4
#define HOTSPOT_FRAMED_ENTRIES 4 /* for bytecode and native methods, synchronized or not */
#define HOTSPOT_MAX_BYTECODES 65536

/* How to find the frames that a virtual thread has in the Java heap, in chunks of stack. */
struct hotspot_chunks {
	__u64 enter_method; /* the address of a pointer to the nmethod that enters a continuation */
	__u64 heap_base;
	__u64 good_colour; /* the address of the mask of ZGC's present colour, or 0 */
	__u8 is_compressed, is_coloured, shift; /* the form of a reference */
	/* Offsets: in a continuation, then in a chunk. `tail` is 0 while they are unknown. */
	__u16 tail, parent, owner, sp, stack;
	/* The last frame ends at `bottom`, less the `arguments` field if there is one. */
	__u16 bottom, arguments;
};

/* The object that a reference in the heap is to, or 0. */
WALK_INLINE __u64 hotspot_decode(const struct hotspot_chunks *chunks, __u64 value)
{
	__u64 colour = value >> 12 & 15;

	if (chunks->is_compressed)
		return (__u32)value
			       ? chunks->heap_base + ((__u64)(__u32)value << (chunks->shift & 63))
			       : 0;
	/* ZGC sets one of four bits, and the address starts above that one. */
	if (chunks->is_coloured)
		return colour ? (value >> 13) / colour : 0;
	return value;
}

/* The code cache as a whole is the runtime's first claim. */
struct hotspot_layout {
	struct {
		__u64 start, end, segment_map;
	} heaps[HOTSPOT_HEAPS];
	/* In the interpreter, the entries that build frames come before the bytecodes. */
	__u64 interpreter_start, entries_start, bytecodes_start, interpreter_end;
	__u64 call_stub_return;
	/*
	 * On arm64, as offsets from `entries_start`: where each entry that builds a frame has set
	 * the frame pointer, has saved its caller's stack pointer from `sender_register`, and ends.
	 */
	struct {
		__u32 linked, whole, end;
	} framed[HOTSPOT_FRAMED_ENTRIES];
	__u32 sender_register;
	struct hotspot_chunks chunks;
	__u16 segment_shift;
	/* Sizes of types. */
	__u16 block_size, nmethod_size, const_method_size, pool_size;
	/* Offsets of fields. */
	__u16 blob_name, blob_size, blob_header_size, blob_frame_size;
	__u16 nmethod_id, nmethod_stubs, nmethod_original_pc;
	__u16 method_const, const_pool, const_name, pool_holder, class_name, symbol_hash;
	__u16 can_wait; /* a new frame need not wake the reader */
} __attribute__((may_alias));

_Static_assert(sizeof(struct hotspot_layout) <= sizeof(((struct runtime_entry *)0)->layout),
	       "it is kept there");

/* A frame is two words: its kind and an address, then a detail. */
enum hotspot_frame {
	HOTSPOT_UNKNOWN,
	/* A Method; its stamp << 32 | the bytecode's offset from the ConstMethod, or 0. */
	HOTSPOT_INTERPRETED,
	/* An nmethod; its compile id << 32 | the instruction's offset from it. */
	HOTSPOT_CALLING,
	HOTSPOT_RUNNING,
	HOTSPOT_FRAMELESS, /* in a prologue or an epilogue, where nothing is inlined */
	/* An instruction; the address of its blob's name, or 0 in the call stub. */
	HOTSPOT_STUB,
	/* Stands for the frames of a virtual thread that are in the Java heap and were not read. */
	HOTSPOT_FROZEN,
};

#define HOTSPOT_KIND_SHIFT 48
#define HOTSPOT_KIND(word) (WORD_VALUE(word) >> HOTSPOT_KIND_SHIFT)
#define HOTSPOT_ADDRESS(word) ((word) & ((1ULL << HOTSPOT_KIND_SHIFT) - 1))

/*
 * Tells a method from one that gets its address after its class has been unloaded. A class of the
 * same shape can get all the same addresses, but each new symbol has a random hash.
 */
WALK_INLINE __u32 hotspot_stamp(__u64 const_method, __u64 name, __u64 class_name, __u16 class_hash)
{
	const __u64 odd = 0x9e3779b97f4a7c15ULL;

	return (((const_method * odd + name) * odd + class_name) * odd + class_hash) * odd >> 32;
}
