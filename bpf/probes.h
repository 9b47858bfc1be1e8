/* SPDX-License-Identifier: (MIT OR GPL-2.0-only) */
/* Samples on a uprobe or a tracepoint. */
#pragma once

#include "bpf/sample.h"
#include "bpf/source.h"

#define MAX_SPARE_SLOTS 64

MAP(own_cgroup, BPF_MAP_TYPE_CGROUP_ARRAY, __u32, __u32, 0);

WALK_FUNCTION int is_in_scope(void)
{
	struct task_struct *task = (struct task_struct *)bpf_get_current_task();

	if (settings.filter == FILTER_CGROUP)
		return bpf_current_task_under_cgroup(&own_cgroup, 0) == 1;
	if (settings.filter != FILTER_MEMBERS)
		return 1;

	__u32 pid = task_own_ids(task) >> 32;

	return is_member(pid) && !(pid == settings.held_pid &&
				   BPF_CORE_READ(task, group_leader, flags) & PF_FORKNOEXEC);
}

/* A task is a member if its parent is. This also clears the bit of an id that is used again. */
SEC("raw_tp/sched_process_fork")
int on_fork(const __u64 *arguments)
{
	__u32 child = task_id((struct task_struct *)arguments[1]);
	__u64 *word = member_word(child);
	__s64 change = is_member(task_own_ids((struct task_struct *)arguments[0]) >> 32) -
		       is_member(child);

	/* Linux 5.10 has no atomic operation but addition. */
	if (word && child && change)
		__sync_fetch_and_add(word, (__u64)change << child % 64);
	return 0;
}

WALK_FUNCTION int release_slot(__u32 slot)
{
	struct scratch *scratch = scratch_of(slot);

	if (scratch)
		__sync_fetch_and_add(&scratch->claims, -1);
	return 0;
}

/* Of two that try at once, both may fail, but both cannot succeed. */
WALK_FUNCTION int try_slot(__u32 slot)
{
	struct scratch *scratch = scratch_of(slot);

	if (!scratch)
		return 0;
	__sync_fetch_and_add(&scratch->claims, 1);
	if (*(volatile __u64 *)&scratch->claims == 1)
		return 1;
	return release_slot(slot);
}

/* A probe's program can be interrupted or preempted, by another probe too. 0 if all are taken. */
WALK_FUNCTION __u32 claim_slot(void)
{
	__u32 slot = settings.cpus + bpf_get_smp_processor_id();

#pragma clang loop unroll(disable)
	for (__u32 i = 0; i <= MAX_SPARE_SLOTS && i <= settings.spare_slots; i++) {
		if (try_slot(slot))
			return slot;
		slot = 2 * settings.cpus + i;
	}

	struct tally *tally = own_tally();

	if (tally) {
		TALLY(tally->taken);
		TALLY(tally->busy);
	}
	return 0;
}

/* How many hits this one stands for, or 0. */
WALK_FUNCTION __u64 weigh_hit(void)
{
	struct source_state *state = only_value(&own_state);

	if (!state || !is_in_scope() || (settings.period > 1 && ++state->hits % settings.period))
		return 0;
	return settings.period * pace(PACE_ALIKE);
}

static __always_inline int sample_hit(void *context)
{
	__u64 weight = weigh_hit();
	__u32 slot = weight ? claim_slot() : 0;

	if (!slot)
		return 0;

	/* A 32-bit process numbers its system calls in another way. */
	int thinning = settings.syscall && load_leaf(slot, 0) == WALK_32_BIT
			       ? -1
			       : sample_admit(settings.quota || settings.period > 1);
	struct scratch *scratch =
		thinning < 0 ? NULL : sample_begin(context, slot, weight, thinning);

	if (scratch) {
		mend_kernel_chain(slot, 0);
		sample_send(scratch, slot);
	}
	return release_slot(slot);
}

SEC("uprobe")
int on_uprobe(void *context)
{
	sample_hit(context);
	return 0;
}

SEC("raw_tp")
int on_tracepoint(__u64 *arguments)
{
	if (!settings.syscall || arguments[1] + 1 == settings.syscall)
		sample_hit(arguments);
	return 0;
}
