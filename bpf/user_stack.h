/* SPDX-License-Identifier: (MIT OR GPL-2.0-only) */
/* Walks the current task's user stack. */
#pragma once

#include "bpf/find_rule.h"
#include "bpf/runtime.h"

WALK_FUNCTION int walk_frame(__u32 slot)
{
	struct scratch *scratch = scratch_of(slot);

	if (!scratch)
		return WALK_BAD_FRAME;

	struct walk *walk = &scratch->walk;
	__u64 address = step_address(walk);
	const struct cached_rule *cached = cached_rule(scratch, address);
	__u32 length = scratch->length;
	int stop;

	if (cached->address != address || cached->generation != scratch->record.generation) {
		stop = find_rule(slot, address);
		if (stop != WALK_GOING)
			return stop;
	}
	if (cached->rule.kind == RULE_RUNTIME) {
		walk->bare = cached->rule.bare;
		scratch->saw_generated = 1;
		stop = runtime_step(slot, walk, cached->rule.claimant);
	} else if (step_emit(walk)) {
		return WALK_TOO_DEEP;
	} else if (cached->rule.kind == RULE_GENERATED) {
		scratch->saw_generated = 1;
		stop = step_frame_pointer(slot, 1);
	} else {
		stop = step_by_rule(slot, walk, &cached->rule);
	}
	/* Userspace starts again at the frame that missed. */
	if (WALK_IS_MISS(stop))
		scratch->length = length;
	else
		walk->frame.depth++;
	return stop;
}

/* Two loops of 32 verify quickly, and need no bpf_loop(), which Linux 5.10 lacks. */
#define FRAMES_PER_LOOP 32
_Static_assert(MAX_FRAMES == FRAMES_PER_LOOP * FRAMES_PER_LOOP, "the loops make the limit");

WALK_FUNCTION int walk_some_frames(__u32 slot)
{
	int stop = WALK_GOING;

#pragma clang loop unroll(disable)
	for (__u32 i = 0; i < FRAMES_PER_LOOP && stop == WALK_GOING; i++)
		stop = walk_frame(slot);
	return stop;
}

static __always_inline int walk_all_frames(__u32 slot)
{
	int stop = WALK_GOING;

#pragma clang loop unroll(disable)
	for (__u32 i = 0; i < FRAMES_PER_LOOP && stop == WALK_GOING; i++)
		stop = walk_some_frames(slot);
	return stop == WALK_GOING ? WALK_TOO_DEEP : stop;
}

/* Loads the leaf's registers into the walk, or into the rest that userspace gets. */
WALK_FUNCTION int load_leaf(__u32 slot, __u32 for_userspace)
{
	struct scratch *scratch = scratch_of(slot);

	if (!scratch)
		return WALK_NO_USER_STACK;

	struct frame *frame = for_userspace ? &scratch->rest.leaf : &scratch->walk.frame;
	int stop = arch_user_frame((struct task_struct *)bpf_get_current_task(), frame);

	frame->sp = frame->regs[REGISTER_SP];
	frame->fp = frame->regs[REGISTER_FP];
	frame->depth = frame->is_guessed = 0;
	frame->exact = 1;
	/* A task that the kernel started, and that has yet to exec, has no registers. */
	return frame->pc && !WORD_TAG(frame->pc) ? stop : WALK_NO_USER_STACK;
}
