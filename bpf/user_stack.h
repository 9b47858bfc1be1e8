/* SPDX-License-Identifier: (MIT OR GPL-2.0-only) */
/* Walks the current task's user stack, and copies what userspace must finish. */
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
		scratch->saw_generated = 1;
		stop = runtime_step(slot, walk->runtime.kind);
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
	frame->depth = 0;
	frame->exact = 1;
	/* A task that the kernel started, and that has yet to exec, has no registers. */
	return frame->pc && !WORD_TAG(frame->pc) ? stop : WALK_NO_USER_STACK;
}

/* A rule further up may need the leaf's registers, so a copy starts there if the leaf is near. */
#define NEAR_LEAF (4 * COPY_PAGE)
#define REST_WORDS (sizeof(struct stack_rest) / 8)

/* How many pages lie between `start` and the end of the stack, as far as can be told. */
static __always_inline __u64 pages_to_stack_end(__u64 start)
{
	struct task_struct *task = (struct task_struct *)bpf_get_current_task();
	__u64 to_main_end = BPF_CORE_READ(task, mm, start_stack) - start;
	/* C libraries put a thread's own block right above its stack. */
	__u64 to_thread_end = arch_thread_pointer(task) - start;

	return (to_main_end < to_thread_end ? to_main_end : to_thread_end) / COPY_PAGE + 1;
}

WALK_FUNCTION int copy_page(__u32 slot, __u32 page)
{
	struct scratch *scratch = scratch_of(slot);

	if (!scratch)
		return 1;

	__u64 at = scratch->length + REST_WORDS + (__u64)page * (COPY_PAGE / 8);

	PIN(at);
	if (at > RECORD_WORDS - COPY_PAGE / 8)
		return 1;
	if (bpf_probe_read_user(&scratch->words[at], COPY_PAGE,
				(const void *)(scratch->rest.start + (__u64)page * COPY_PAGE)))
		scratch->rest.absent |= 1U << page;
	else
		scratch->rest.pages = page + 1;
	return 0;
}

/* Appends a struct stack_rest and at most `limit` pages. Returns the count of pages left out. */
WALK_FUNCTION int copy_rest(__u32 slot, __u32 limit)
{
	struct scratch *scratch = scratch_of(slot);

	if (!scratch)
		return 0;

	struct stack_rest *rest = &scratch->rest;
	__u64 sp = scratch->walk.frame.sp;

	load_leaf(slot, 1);
	if (scratch->record.stop == WALK_COMPLEX || sp - rest->leaf.sp < NEAR_LEAF)
		sp = rest->leaf.sp;
	bpf_probe_read_kernel(&rest->missed, sizeof(rest->missed), &scratch->walk.frame);
	rest->start = (sp - RED_ZONE) & ~(COPY_PAGE - 1ULL);
	rest->pages = rest->absent = 0;

	__u64 wanted = pages_to_stack_end(rest->start);

	if (wanted > COPY_PAGES)
		wanted = COPY_PAGES;
#pragma clang loop unroll(disable)
	for (__u32 page = 0; page < COPY_PAGES; page++)
		if (page >= wanted || page >= limit || copy_page(slot, page))
			break;

	__u64 length = scratch->length;

	PIN(length);
	if (length > MAX_FRAME_WORDS)
		return 0;
	bpf_probe_read_kernel(&scratch->words[length], sizeof(*rest), rest);
	scratch->length = length + REST_WORDS + rest->pages * (COPY_PAGE / 8);
	return wanted > limit ? wanted - limit : 0;
}
