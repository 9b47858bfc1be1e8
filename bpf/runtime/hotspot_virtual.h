/* SPDX-License-Identifier: (MIT OR GPL-2.0-only) */
/*
 * A virtual thread that has been resumed has only its newest frames on the stack. The last of them
 * returns to a barrier, which would fetch more from a list of chunks in the Java heap. Frames there
 * are as on a stack, but an interpreted one holds distances in words, and not pointers.
 */
#pragma once

#include "bpf/runtime/hotspot_frames.h"

#define HOTSPOT_ENTRY_CONTINUATION 8
#define HOTSPOT_SMALLEST_ENTRY 48
#define HOTSPOT_ARGUMENT_SLOTS 16

/* By the time that userspace looks, the thread has changed its chunks. */
#ifdef __bpf__
#define HOTSPOT_READS_CHUNKS 1
#else
#define HOTSPOT_READS_CHUNKS 0
#endif

WALK_INLINE int hotspot_is_barrier(struct walk *walk)
{
	return !walk->frame.exact && !HOTSPOT_STATE(walk)->frame_size && hotspot_resets_stack(walk);
}

/* The object that the field at `address` refers to, or 0. */
WALK_FUNCTION __u64 hotspot_reference(walk_handle handle, __u64 address)
{
	struct walk *walk = walk_for(RUNTIME_HOTSPOT, handle);

	if (!walk)
		return 0;

	return hotspot_decode(&HOTSPOT_LAYOUT(walk)->chunks, hotspot_peek(walk, address, 8));
}

/*
 * Whether a chunk that was reached through `field` belongs to the continuation in hand. ZGC mends a
 * reference to a moved object only when that is next loaded, which a chunk's to its owner seldom
 * is. Its colour then shows that its address says nothing; that of `field` must show that it is
 * mended.
 */
WALK_FUNCTION int hotspot_is_own_chunk(walk_handle handle, __u64 field, __u64 owner_field)
{
	struct walk *walk = walk_of(handle);

	if (!walk)
		return 0;

	if (hotspot_reference(handle, owner_field) == HOTSPOT_STATE(walk)->continuation)
		return 1;

	__u64 mask = HOTSPOT_LAYOUT(walk)->chunks.good_colour;
	__u64 good = mask ? hotspot_peek(walk, mask, 2) : 0;

	return hotspot_peek(walk, field, 2) & good && !(hotspot_peek(walk, owner_field, 2) & good);
}

WALK_INLINE int hotspot_return_to_carrier(walk_handle handle, struct walk *walk, int is_lost)
{
	HOTSPOT_STATE(walk)->chunk = 0;
	walk->unreadable = 0;
	if (is_lost && hotspot_emit(handle, HOTSPOT_FROZEN, 0, 0))
		return WALK_TOO_DEEP;
	return hotspot_return(walk, HOTSPOT_STATE(walk)->carrier_slot, 1);
}

/* Moves to the frame whose return address is below `top`. 0 if there is none. */
WALK_INLINE int hotspot_enter_frozen(struct walk *walk, __u64 top, __u64 sp)
{
	__u64 pc = hotspot_return_address(walk, top - 8);

	HOTSPOT_STATE(walk)->link = top - 16;
	return hotspot_is_code(walk, pc - 1) && walk_return(walk, pc, sp, 0) == WALK_GOING;
}

/* Moves to the first frame of the chunk that `field` refers to, or of its parent if it is empty. */
WALK_FUNCTION int hotspot_enter_chunk(walk_handle handle, __u64 field)
{
	struct walk *walk = walk_for(RUNTIME_HOTSPOT, handle);

	if (!walk)
		return WALK_BAD_FRAME;

	const struct hotspot_chunks *chunks = &HOTSPOT_LAYOUT(walk)->chunks;
	struct hotspot_state *state = HOTSPOT_STATE(walk);
	__u64 chunk = 0;

#ifdef __bpf__
#pragma clang loop unroll(disable)
#endif
	for (__u32 i = 0; i < 2; i++) {
		chunk = hotspot_reference(handle, field);
		if (!chunk || !hotspot_is_own_chunk(handle, field, chunk + chunks->owner))
			break;

		__u64 sp = chunk + chunks->stack + 8 * hotspot_peek(walk, chunk + chunks->sp, 4);
		__u64 words = hotspot_peek(walk, chunk + chunks->bottom, 4);

		if (chunks->arguments)
			words -= hotspot_peek(walk, chunk + chunks->arguments, 4);
		state->chunk = chunk;
		state->chunk_end = chunk + chunks->stack + 8 * words;
		if (sp < state->chunk_end) {
			if (hotspot_enter_frozen(walk, sp, sp))
				return WALK_GOING;
			break;
		}
		field = chunk + chunks->parent;
	}
	/* A barrier promises at least one chunk. */
	return hotspot_return_to_carrier(handle, walk, chunk || !state->chunk);
}

/* Takes the continuation of an entry at `address`. 1 if its newest chunk names it as the owner. */
WALK_FUNCTION int hotspot_is_entry(walk_handle handle, __u64 address)
{
	struct walk *walk = walk_for(RUNTIME_HOTSPOT, handle);

	if (!walk)
		return 0;

	const struct hotspot_chunks *chunks = &HOTSPOT_LAYOUT(walk)->chunks;
	struct hotspot_state *state = HOTSPOT_STATE(walk);
	__u64 field = address + HOTSPOT_ENTRY_CONTINUATION;

	/* An entry may start a word later. This is then its link to an outer one, or null. */
	state->continuation = walk_stack_word(walk, field);
	if (!state->continuation || state->continuation - field < HOTSPOT_MAX_FRAME)
		state->continuation = walk_stack_word(walk, field + 8);

	__u64 tail = state->continuation + chunks->tail, chunk = hotspot_reference(handle, tail);

	return chunk && hotspot_is_own_chunk(handle, tail, chunk + chunks->owner);
}

/*
 * Past the barrier lie the last frame's arguments, the continuation's entry and the carrier. The
 * entry's padding may hold an old return address, so one counts only if an entry is below it. Where
 * none can be confirmed, the first stands.
 */
WALK_INLINE int hotspot_step_barrier(walk_handle handle, struct walk *walk)
{
	const struct hotspot_layout *layout = HOTSPOT_LAYOUT(walk);
	struct hotspot_state *state = HOTSPOT_STATE(walk);
	__u64 enter = hotspot_peek(walk, layout->chunks.enter_method, 8);
	/* With the saved frame pointer. */
	__u64 entry_size = enter ? 8 * hotspot_peek(walk, enter + layout->blob_frame_size, 4) - 8
				 : HOTSPOT_SMALLEST_ENTRY + 8;
	__u64 slot = (walk->frame.sp + entry_size) | 8;

	state->carrier_slot = 0;
#ifdef __bpf__
#pragma clang loop unroll(disable)
#endif
	for (__u32 i = 0; i <= HOTSPOT_ARGUMENT_SLOTS; i++, slot += 16) {
		if (!hotspot_is_code(walk, hotspot_return_address(walk, slot)))
			continue;
		if (layout->chunks.tail && hotspot_is_entry(handle, slot - entry_size)) {
			state->carrier_slot = slot;
			return HOTSPOT_READS_CHUNKS
				       ? hotspot_enter_chunk(handle, state->continuation +
									     layout->chunks.tail)
				       : hotspot_return_to_carrier(handle, walk, 1);
		}
		state->carrier_slot = state->carrier_slot ?: slot;
	}
	if (!state->carrier_slot)
		return walk->unreadable ? WALK_UNREADABLE : WALK_BAD_FRAME;
	return hotspot_return_to_carrier(handle, walk, 1);
}

/* Emits a frame in a chunk, and moves on. It never leaves such a frame to userspace. */
WALK_INLINE int hotspot_step_frozen(walk_handle handle, struct walk *walk)
{
	const struct hotspot_state *state = HOTSPOT_STATE(walk);
	__u64 top, sp, end;

	if (hotspot_is_interpreter(walk, walk->frame.pc)) {
		__u64 fp = state->link + 8 * walk_stack_word(walk, state->link);

		if (hotspot_emit_interpreted(handle, walk_stack_word(walk, fp - HOTSPOT_METHOD),
					     walk_stack_word(walk, fp - HOTSPOT_BYTECODE), 0))
			return WALK_TOO_DEEP;
		top = fp + 16;
		sp = fp + 8 * walk_stack_word(walk, fp - HOTSPOT_SENDER_SP);
		end = fp + 8 * walk_stack_word(walk, fp - HOTSPOT_LOCALS) + 8;
	} else {
		if (hotspot_find_blob(handle, step_address(walk)) != WALK_GOING ||
		    !state->is_nmethod || !state->frame_size)
			return hotspot_return_to_carrier(handle, walk, 1);
		if (hotspot_emit_compiled(handle, HOTSPOT_CALLING))
			return WALK_TOO_DEEP;
		top = sp = walk->frame.sp + state->frame_size;
		end = sp + 16;
	}
	if (end >= state->chunk_end)
		return hotspot_enter_chunk(handle,
					   state->chunk + HOTSPOT_LAYOUT(walk)->chunks.parent);
	return hotspot_enter_frozen(walk, top, sp) ? WALK_GOING
						   : hotspot_return_to_carrier(handle, walk, 1);
}
