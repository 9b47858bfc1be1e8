/* SPDX-License-Identifier: (MIT OR GPL-2.0-only) */
/* After a miss, copies the part of the stack that userspace needs to finish the walk. */
#pragma once

#include "bpf/user_stack.h"

/* A rule further up may need the leaf's registers, so a copy starts there if the leaf is near. */
#define NEAR_LEAF (4 * COPY_PAGE)
#define OTHER_STACK_PAGES 4U
#define PAGE_WORDS (COPY_PAGE / 8)
#define PAGE_OF(address) ((address) & ~(COPY_PAGE - 1ULL))

WALK_FUNCTION int copy_page(__u32 slot, __u32 number, __u32 page)
{
	struct scratch *scratch = scratch_of(slot);

	if (!scratch)
		return 1;

	struct stack_extent *extent = &scratch->rest.extents[number % COPY_EXTENTS];
	__u64 at = scratch->length + (__u64)page * PAGE_WORDS;

	PIN(at);
	if (at > RECORD_WORDS - PAGE_WORDS)
		return 1;
	if (bpf_probe_read_user(&scratch->words[at], COPY_PAGE,
				(const void *)(extent->start + (__u64)page * COPY_PAGE)))
		extent->absent |= 1U << page;
	else
		extent->pages = page + 1;
	return 0;
}

WALK_FUNCTION int copy_extent(__u32 slot, __u32 number, __u64 start, __u64 pages)
{
	struct scratch *scratch = scratch_of(slot);

	if (!scratch)
		return 1;

	struct stack_extent *extent = &scratch->rest.extents[number % COPY_EXTENTS];

	extent->start = start;
#pragma clang loop unroll(disable)
	for (__u32 page = 0; page < COPY_PAGES; page++)
		if (page >= pages || copy_page(slot, number, page))
			break;
	scratch->length += extent->pages * PAGE_WORDS;
	return 0;
}

/* Follows one frame pointer. 1 if it leads out of the copy, and -1 if it leads nowhere. */
WALK_FUNCTION int follow_chain(__u32 slot)
{
	struct scratch *scratch = scratch_of(slot);

	if (!scratch || scratch->chain < COPY_PAGE || scratch->chain % 8)
		return -1;
	for (__u32 i = 0; i < COPY_EXTENTS; i++) {
		const struct stack_extent *extent = &scratch->rest.extents[i];

		if (scratch->chain - extent->start < (__u64)extent->pages * COPY_PAGE)
			return bpf_probe_read_user(&scratch->chain, 8, (const void *)scratch->chain)
				       ? -1
				       : 0;
	}
	return 1;
}

/* Code that switches stacks, as Go's does, keeps its frame pointers linked across them. */
WALK_FUNCTION int copy_linked_stack(__u32 slot, __u32 number)
{
	struct scratch *scratch = scratch_of(slot);
	int found = 0;

#pragma clang loop unroll(disable)
	for (__u32 hop = 0; hop < 48 && !found; hop++)
		found = follow_chain(slot);
	if (!scratch || found != 1 ||
	    walk_read(&scratch->walk, &scratch->search, 8, scratch->chain))
		return 1;
	return copy_extent(slot, number, PAGE_OF(scratch->chain - RED_ZONE), OTHER_STACK_PAGES);
}

/* Copies from `sp` to the end of its stack. Returns whether `limit` cut that short. */
WALK_FUNCTION int copy_own_stack(__u32 slot, __u64 sp, __u32 limit)
{
	struct task_struct *task = (struct task_struct *)bpf_get_current_task();
	__u64 start = PAGE_OF(sp - RED_ZONE), ids = bpf_get_current_pid_tgid();
	/* C libraries put a thread's own block right above its stack. */
	__u64 end = ids >> 32 == (__u32)ids ? BPF_CORE_READ(task, mm, start_stack)
					    : arch_thread_pointer(task);
	__u64 signal_start = BPF_CORE_READ(task, sas_ss_sp),
	      signal_size = BPF_CORE_READ(task, sas_ss_size);
	int is_in_handler = sp - signal_start < signal_size;
	__u64 wanted = ((is_in_handler ? signal_start + signal_size : end) - start) / COPY_PAGE + 1;

	copy_extent(slot, 0, start, wanted < limit ? wanted : limit);
	/* Where the handler interrupted is not known, but most stacks are short. */
	if (is_in_handler && limit == COPY_PAGES)
		copy_extent(slot, 1, PAGE_OF(end) - (COPY_PAGES / 2ULL - 1) * COPY_PAGE,
			    COPY_PAGES / 2);
	/* A fiber may lead back to the thread's stack, which then holds little but its start. */
	else if (wanted > limit && limit == COPY_PAGES)
		copy_extent(slot, 1, PAGE_OF(end) - (OTHER_STACK_PAGES - 1ULL) * COPY_PAGE,
			    OTHER_STACK_PAGES);
	return wanted > limit && limit < COPY_PAGES;
}

/* Appends a struct stack_rest and its pages. Returns whether `limit` cut the copy short. */
WALK_FUNCTION int copy_rest(__u32 slot, __u32 limit)
{
	struct scratch *scratch = scratch_of(slot);

	if (!scratch)
		return 0;

	struct stack_rest *rest = &scratch->rest;
	__u64 sp = scratch->walk.frame.sp, length = scratch->length;

	PIN(length);
	if (length > MAX_FRAME_WORDS)
		return 0;
	load_leaf(slot, 1);
	if (scratch->record.stop == WALK_COMPLEX || sp - rest->leaf.sp < NEAR_LEAF)
		sp = rest->leaf.sp;
	bpf_probe_read_kernel(&rest->missed, sizeof(rest->missed), &scratch->walk.frame);
	__builtin_memset(rest->extents, 0, sizeof(rest->extents));
	scratch->length = length + sizeof(*rest) / 8;
	scratch->chain = rest->missed.fp;

	int is_short = copy_own_stack(slot, sp, limit);

	if (limit == COPY_PAGES && !copy_linked_stack(slot, 2))
		copy_linked_stack(slot, 3);
	bpf_probe_read_kernel(&scratch->words[length], sizeof(*rest), rest);
	return is_short;
}
