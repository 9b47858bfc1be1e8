/* SPDX-License-Identifier: (MIT OR GPL-2.0-only) */
/*
 * Reads the stack of the Erlang process that a scheduler is running. It holds only tagged terms and
 * return addresses, and those alone end in two zero bits.
 */
#pragma once

#include "bpf/runtime/erlang_types.h"
#include "bpf/script.h"

#define ERLANG_MODULE_BITS 20
#define ERLANG_WORDS_PER_STEP 16

struct erlang_state {
	__u64 registers, process, heap, end; /* the scheduler's, and its process's */
	__u64 top, at;
	__u64 last; /* return address */
	__u64 identity;
	struct erlang_range module; /* the last one that was emitted */
	__u64 modules;
	__u32 module_count, frames;
	__u32 low, high;
	__u32 is_dirty;
	__u32 untagged; /* so many words at the top may be return addresses whatever their bits */
};

_Static_assert(sizeof(struct erlang_state) <= sizeof(((struct walk *)0)->runtime_state), "it fits");

#define ERLANG_STATE(walk) ((volatile struct erlang_state *)(walk)->runtime_state)

/* Fills in the state's scheduler and process. Non-zero if this thread is no scheduler. */
WALK_FUNCTION int erlang_find_process(__u32 slot)
{
	struct walk *walk = walk_for(RUNTIME_ERLANG, slot);

	if (!walk || !ERLANG_LAYOUT(walk)->ranges)
		return 1;

	const struct erlang_layout *layout = ERLANG_LAYOUT(walk);
	volatile struct erlang_state *state = ERLANG_STATE(walk);
	struct erlang_scheduler *scheduler = script_copies(walk);
	__u64 thread = arch_thread_pointer((struct task_struct *)bpf_get_current_task());
	__u64 address = script_peek(walk, thread + layout->scheduler_slot);

	((struct scratch *)walk)->window_start = NO_WINDOW;
	if (!address || walk_read(walk, scheduler, sizeof(*scheduler), address) ||
	    scheduler->thread != thread + layout->thread_id)
		return 1;
	state->registers = scheduler->registers;
	state->is_dirty = scheduler->is_dirty;
	state->process = scheduler->process;
	if (state->process)
		walk_read(walk, (void *)&state->heap, 16, state->process + layout->process_heap);
	return 0;
}

/* Makes the module that holds `pc` the state's, and emits it. Non-zero if there is none. */
static __always_inline int erlang_enter_module(struct walk *walk, __u64 pc)
{
	volatile struct erlang_state *state = ERLANG_STATE(walk);
	struct erlang_range range = {0};
	__u64 md5[2];

	state->low = 0;
	state->high = state->module_count;
#pragma clang loop unroll(disable)
	for (__u32 i = 0; i < ERLANG_MODULE_BITS && state->low < state->high; i++) {
		__u32 middle = (state->low + state->high) / 2;

		walk_read(walk, &range, sizeof(range), state->modules + middle * sizeof(range));
		if (pc < range.start)
			state->high = middle;
		else if (pc >= range.end)
			state->low = middle + 1;
		else
			break;
	}
	if (pc < range.start || pc >= range.end)
		return 1;
	walk_read(walk, md5, sizeof(md5),
		  script_peek(walk, range.start + ERLANG_LAYOUT(walk)->module_md5));
	state->module.start = range.start;
	state->module.end = range.end;
	state->identity = md5[0] = erlang_identity(range.start, md5);
	walk_emit_runtime(walk, ERLANG_WORD(ERLANG_MODULE, range.start), md5, 1);
	return 0;
}

/* Non-zero if `pc` is in no module, as the code that all modules share is not. */
WALK_FUNCTION int erlang_emit_frame(__u32 slot, __u64 pc, __u64 marks)
{
	struct walk *walk = walk_for(RUNTIME_ERLANG, slot);

	if (!walk)
		return 1;

	volatile struct erlang_state *state = ERLANG_STATE(walk);

	if ((pc < state->module.start || pc >= state->module.end) && erlang_enter_module(walk, pc))
		return 1;

	__u32 offset = pc - state->module.start;

	state->frames++;
	walk_notice(walk, state->identity + (offset >> ERLANG_NOTICE_SHIFT));
	return walk_emit_runtime(walk, ERLANG_WORD(ERLANG_FRAME, marks | offset), NULL, 0);
}

/* Goes as far as the next frame. Like Erlang's own traces, it gives a recursion's call once. */
WALK_FUNCTION int erlang_advance(__u32 slot)
{
	struct scratch *scratch = scratch_for(RUNTIME_ERLANG, slot);

	if (!scratch)
		return WALK_BAD_FRAME;

	struct walk *walk = &scratch->walk;
	volatile struct erlang_state *state = ERLANG_STATE(walk);

	if (state->at >= state->end)
		return WALK_WHOLE;
	if (state->at - state->top >= ERLANG_MAX_STACK_WORDS * 8ULL ||
	    state->frames >= MAX_FRAMES || script_is_full(walk))
		return WALK_TOO_DEEP;
	walk_stack_word(walk, state->at);
	if (scratch->window_start == NO_WINDOW)
		return WALK_UNREADABLE;
#pragma clang loop unroll(disable)
	for (__u32 i = 0; i < ERLANG_WORDS_PER_STEP; i++) {
		__u64 word = scratch->window[state->at % WINDOW_SIZE / 8];
		__u64 position = ((state->at += 8) - state->top) / 8;

		/* Under +JPperf there are frame pointers too. */
		if ((word % 4 == 0 || position <= state->untagged) && word != state->last &&
		    word - state->heap > state->end - state->heap) {
			/* The innermost frame may hold what an earlier call left there. */
			state->last = position > ERLANG_LEAF_WORDS ? word : 0;
			erlang_emit_frame(slot, word, position << ERLANG_POSITION_SHIFT);
			break;
		}
		if (state->at >= state->end || state->at % WINDOW_SIZE == 0)
			break;
	}
	return WALK_GOING;
}

SCRIPT_LOOP(erlang_advance)

/* Starts the frames of the process that erlang_find_process() found. */
WALK_FUNCTION int erlang_start(__u32 slot, __u64 mark, __u64 guess)
{
	struct walk *walk = walk_for(RUNTIME_ERLANG, slot);

	if (!walk)
		return 1;

	const struct erlang_layout *layout = ERLANG_LAYOUT(walk);
	volatile struct erlang_state *state = ERLANG_STATE(walk);
	__u64 words[2];
	__u32 index = script_peek(walk, walk->runtime.bias + layout->active_index);

	walk_read(walk, words, 16,
		  walk->runtime.bias + layout->ranges + index * sizeof(struct erlang_ranges));
	state->modules = words[0];
	state->module_count = words[1];
	return walk_emit_runtime(walk, ERLANG_WORD(ERLANG_START, ERLANG_VALUE(mark)), &guess, 1);
}

/* A NIF's own function has jumped away, and left no return address. */
WALK_FUNCTION int erlang_emit_nif(__u32 slot)
{
	struct walk *walk = walk_for(RUNTIME_ERLANG, slot);
	__u64 terms[3];

	if (!walk || walk_read(walk, terms, sizeof(terms),
			       script_peek(walk, ERLANG_STATE(walk)->process +
							 ERLANG_LAYOUT(walk)->process_call)))
		return 1;
	walk_notice(walk, terms[0] << 32 ^ terms[1]);
	return walk_emit_runtime(walk, ERLANG_WORD(ERLANG_NIF, (__u8)terms[2]), terms, 2);
}

WALK_INLINE int erlang_end(struct walk *walk, __u64 value)
{
	return walk_emit_runtime(walk, ERLANG_WORD(ERLANG_END, value), NULL, 0);
}

/* Emits the frames from `top`, and their end. The collector may be moving the stack just now. */
WALK_INLINE int erlang_scan(__u32 slot, struct walk *walk, __u64 top)
{
	volatile struct erlang_state *state = ERLANG_STATE(walk);

	state->top = state->at = top;

	int is_whole =
		top >= state->heap && top <= state->end && erlang_advance_all(slot) == WALK_WHOLE;

	walk->unreadable = 0;
	return erlang_end(walk, is_whole ? (state->end - state->top) / 8 + 1 : 0);
}

WALK_INLINE __u64 erlang_saved_top(struct walk *walk)
{
	return script_peek(walk, ERLANG_STATE(walk)->process + ERLANG_PROCESS_TOP);
}

/* A dirty scheduler runs only native code, for a process whose stack stands still. */
WALK_INLINE int erlang_walk_dirty(__u32 slot, struct walk *walk)
{
	if (!ERLANG_STATE(walk)->process)
		return 0;
	erlang_start(slot, 0, 0);
	erlang_emit_nif(slot);
	return erlang_scan(slot, walk, erlang_saved_top(walk));
}
