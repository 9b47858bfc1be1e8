/* SPDX-License-Identifier: (MIT OR GPL-2.0-only) */
/* Finds HotSpot's code and methods, and emits their frames, on any CPU. */
#pragma once

#include "bpf/runtime/hotspot_types.h"
#include "bpf/step.h"

/* A hop crosses up to 254 segments, but merged blocks can leave many short ones. */
#ifdef __bpf__
#define HOTSPOT_HOPS 16
#define HOTSPOT_TOO_FAR WALK_COMPLEX
#else
#define HOTSPOT_HOPS 4096
#define HOTSPOT_TOO_FAR WALK_BAD_FRAME
#endif
#define HOTSPOT_FREE_SEGMENT 0xff

/* In an interpreted frame, in bytes below its frame pointer. */
#define HOTSPOT_SENDER_SP 8
#define HOTSPOT_METHOD 24
#define HOTSPOT_MAX_FRAME (2ULL << 20) /* 65,535 locals and as many operands fit */
#define HOTSPOT_MAX_STUB_FRAME 4096

struct hotspot_state {
	__u64 blob;	  /* the one that holds the current frame's code */
	__u64 frame_size; /* in bytes, with the return address; 0 if the blob gives none */
	/* Where the last step out of a Java method arrived, and the last out of a stub. */
	__u64 caller_sp, stub_caller_sp;
	/* While in a virtual thread's chunks; `chunk` is 0 otherwise. */
	__u64 continuation, chunk, chunk_end;
	__u64 link;	    /* the frame pointer slot of the frame that was called */
	__u64 carrier_slot; /* the return address that leads on to the carrier thread's frames */
	/* On arm64, after the instructions that have been read ahead: sp, its highest, and x20. */
	__u64 sp_ahead, highest_ahead, operands_ahead;
	__u32 is_nmethod;
} __attribute__((may_alias));

#define HOTSPOT_LAYOUT(walk) ((const struct hotspot_layout *)(walk)->runtime.layout)
#define HOTSPOT_STATE(walk) ((struct hotspot_state *)(walk)->runtime_state)

/* An unsigned number of `size` bytes, or 0 if it cannot be read. */
WALK_INLINE __u64 hotspot_peek(struct walk *walk, __u64 address, __u32 size)
{
	__u64 value = 0;

	walk_read(walk, &value, size, address);
	return value;
}

WALK_INLINE int hotspot_is_code(const struct walk *walk, __u64 address)
{
	return address - walk->runtime.claims[0].start <
	       walk->runtime.claims[0].end - walk->runtime.claims[0].start;
}

WALK_INLINE int hotspot_is_interpreter(const struct walk *walk, __u64 address)
{
	const struct hotspot_layout *layout = HOTSPOT_LAYOUT(walk);

	return address - layout->interpreter_start <
	       layout->interpreter_end - layout->interpreter_start;
}

WALK_INLINE int hotspot_is_in_blob(struct walk *walk, __u64 address)
{
	__u64 blob = HOTSPOT_STATE(walk)->blob;

	return address - blob < hotspot_peek(walk, blob + HOTSPOT_LAYOUT(walk)->blob_size, 4);
}

WALK_INLINE __u64 hotspot_return_address(struct walk *walk, __u64 slot)
{
	return arch_return_address(walk, walk_stack_word(walk, slot));
}

/* Returns to the generated code whose address is at `slot`. WALK_COMPLEX if there is none. */
WALK_INLINE int hotspot_return(struct walk *walk, __u64 slot, __u32 is_fp_saved)
{
	__u64 fp = is_fp_saved ? walk_stack_word(walk, slot - 8) : walk->frame.fp;
	__u64 pc = hotspot_return_address(walk, slot);

	if (!walk->unreadable && !hotspot_is_code(walk, pc))
		return WALK_COMPLEX;
	return walk_return(walk, pc, slot + 8, fp);
}

/* Whether two addresses can be in frames of which one has called the other. */
WALK_INLINE int hotspot_is_near(__u64 one, __u64 other)
{
	return one - other + HOTSPOT_MAX_FRAME < 2 * HOTSPOT_MAX_FRAME;
}

WALK_FUNCTION int hotspot_emit(walk_handle handle, __u64 kind, __u64 address, __u64 detail)
{
	struct walk *walk = walk_for(RUNTIME_HOTSPOT, handle);

	if (!walk)
		return 1;
	/* The reader keeps all the lines of an interpreted method at once. */
	if (!HOTSPOT_LAYOUT(walk)->can_wait)
		walk_notice(walk, address * 31 + kind +
					  (kind == HOTSPOT_INTERPRETED ? detail >> 32 : detail));
	return walk_emit_runtime(walk, kind << HOTSPOT_KIND_SHIFT | HOTSPOT_ADDRESS(address),
				 &detail, 1);
}

/* Each byte of a heap's segment map says how far back the segment's block starts. */
WALK_FUNCTION int hotspot_find_block(walk_handle handle, __u64 address, __u64 start, __u64 map)
{
	struct walk *walk = walk_for(RUNTIME_HOTSPOT, handle);

	if (!walk)
		return WALK_BAD_FRAME;

	const struct hotspot_layout *layout = HOTSPOT_LAYOUT(walk);
	__u64 segment = (address - start) >> (layout->segment_shift & 63);

#ifdef __bpf__
#pragma clang loop unroll(disable)
#endif
	for (__u32 i = 0; i < HOTSPOT_HOPS; i++) {
		__u8 hop;

		if (walk_read(walk, &hop, 1, map + segment) || hop == HOTSPOT_FREE_SEGMENT)
			return WALK_BAD_FRAME;
		if (!hop) {
			HOTSPOT_STATE(walk)->blob = start + layout->block_size +
						    (segment << (layout->segment_shift & 63));
			return WALK_GOING;
		}
		segment -= hop;
	}
	return HOTSPOT_TOO_FAR;
}

/* Describes the blob that holds `address` in the walk's state. */
WALK_FUNCTION int hotspot_find_blob(walk_handle handle, __u64 address)
{
	struct walk *walk = walk_for(RUNTIME_HOTSPOT, handle);
	__u64 start = 0, map = 0;

	if (!walk)
		return WALK_BAD_FRAME;

	const struct hotspot_layout *layout = HOTSPOT_LAYOUT(walk);
	struct hotspot_state *state = HOTSPOT_STATE(walk);

	for (__u32 i = 0; i < HOTSPOT_HEAPS; i++) {
		if (address - layout->heaps[i].start <
		    layout->heaps[i].end - layout->heaps[i].start) {
			start = layout->heaps[i].start;
			map = layout->heaps[i].segment_map;
			break;
		}
	}

	int stop = hotspot_find_block(handle, address, start, map);

	if (stop != WALK_GOING)
		return stop;

	__s32 words = (__s32)hotspot_peek(walk, state->blob + layout->blob_frame_size, 4);

	state->frame_size = words > 0 ? words * 8ULL : 0;
	/* No other kind of blob has so large a header, and not every version names the kind. */
	state->is_nmethod = hotspot_peek(walk, state->blob + layout->blob_header_size, 2) ==
			    layout->nmethod_size;
	return WALK_GOING;
}

/* The stamp of a method, given its ConstMethod. */
WALK_FUNCTION __u32 hotspot_read_stamp(walk_handle handle, __u64 const_method)
{
	struct walk *walk = walk_for(RUNTIME_HOTSPOT, handle);

	if (!walk)
		return 0;

	const struct hotspot_layout *layout = HOTSPOT_LAYOUT(walk);
	__u64 pool = hotspot_peek(walk, const_method + layout->const_pool, 8);
	__u64 index = hotspot_peek(walk, const_method + layout->const_name, 2);
	__u64 name = hotspot_peek(walk, pool + layout->pool_size + index * 8, 8);
	__u64 holder = hotspot_peek(walk, pool + layout->pool_holder, 8);
	__u64 class_name = hotspot_peek(walk, holder + layout->class_name, 8);

	return hotspot_stamp(const_method, name, class_name,
			     hotspot_peek(walk, class_name + layout->symbol_hash, 2));
}

/* `saved` is the frame's bytecode pointer, and `live` may be a later one. Either may be 0. */
WALK_FUNCTION int hotspot_emit_interpreted(walk_handle handle, __u64 method, __u64 saved,
					   __u64 live)
{
	struct walk *walk = walk_for(RUNTIME_HOTSPOT, handle);

	if (!walk)
		return 1;

	const struct hotspot_layout *layout = HOTSPOT_LAYOUT(walk);
	__u64 const_method = hotspot_peek(walk, method + layout->method_const, 8);
	__u64 reach = layout->const_method_size + HOTSPOT_MAX_BYTECODES;
	__u64 offset = saved ? saved - const_method : 0;

	/* Deoptimization lays frames out before it fills them in. */
	if (!const_method || offset >= reach)
		return hotspot_emit(handle, HOTSPOT_UNKNOWN, 0, 0);
	if (live - const_method < reach)
		offset = live - const_method;
	return hotspot_emit(handle, HOTSPOT_INTERPRETED, method,
			    (__u64)hotspot_read_stamp(handle, const_method) << 32 | offset);
}

/* Emits the current frame, whose nmethod has been found. */
WALK_FUNCTION int hotspot_emit_compiled(walk_handle handle, __u64 kind)
{
	struct walk *walk = walk_for(RUNTIME_HOTSPOT, handle);

	if (!walk)
		return 1;

	const struct hotspot_layout *layout = HOTSPOT_LAYOUT(walk);
	__u64 blob = HOTSPOT_STATE(walk)->blob;
	__u64 offset = step_address(walk) - blob;
	__u64 stubs = hotspot_peek(walk, blob + layout->nmethod_stubs, 4);

	/* The method has called one of its own stubs, on the way to the interpreter. */
	if (kind == HOTSPOT_FRAMELESS && offset >= stubs)
		return 0;
	/* A deoptimized frame returns to a handler among the stubs, and keeps its own address. */
	if (kind == HOTSPOT_CALLING && offset + 1 >= stubs) {
		__u64 slot = hotspot_peek(walk, blob + layout->nmethod_original_pc, 4);
		__u64 original = walk_stack_word(walk, walk->frame.sp + slot) - 1 - blob;

		walk->unreadable = 0;
		if (original < stubs)
			offset = original;
	}
	return hotspot_emit(handle, kind, blob,
			    hotspot_peek(walk, blob + layout->nmethod_id, 4) << 32 | (__u32)offset);
}
