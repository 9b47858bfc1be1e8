/* SPDX-License-Identifier: (MIT OR GPL-2.0-only) */
/*
 * The family: a command or the processes of -p, and all that descend from them. Events sit on a
 * cgroup that may hold other tasks too, so each program first asks whether a task is of the family.
 */
#pragma once

#include "bpf/source.h"

/* How long a CPU keeps quiet after it has reported a stray. */
#define STRAY_PAUSE (NANOSECONDS / 1000)

/* A bit for each process id. */
MAP(family, BPF_MAP_TYPE_ARRAY, __u32, struct family_block, BPF_F_MMAPABLE);
/* The cgroup that the events sit on, if any. */
MAP(own_cgroup, BPF_MAP_TYPE_CGROUP_ARRAY, __u32, __u32, 0);

static __always_inline __u64 *family_word(__u32 pid)
{
	__u32 index = pid / 64 / FAMILY_BLOCK_WORDS;
	struct family_block *block = bpf_map_lookup_elem(&family, &index);

	return block ? &block->bits[pid / 64 % FAMILY_BLOCK_WORDS] : NULL;
}

static __always_inline int family_has(__u32 pid)
{
	const __u64 *word = family_word(pid);

	return word && *word >> pid % 64 & 1;
}

static __always_inline __u32 process_id(struct task_struct *task)
{
	return own_pid_namespace ? task_own_id((__u64)BPF_CORE_READ(task, group_leader))
				 : (__u32)BPF_CORE_READ(task, tgid);
}

/* Of any other task it reads the process id alone. */
__attribute__((noinline)) int is_followed(__u64 address)
{
	struct task_struct *task = (struct task_struct *)address;

	if (settings.filter != FILTER_FAMILY)
		return 1;

	__u32 pid = process_id(task);

	if (!family_has(pid))
		return 0;
	/* The count goes up once the new program has given the process its name. */
	return pid != settings.held_pid ||
	       BPF_CORE_READ(task, self_exec_id) != BPF_CORE_READ(task, parent_exec_id);
}

/* A task is of the family if its parent is. This also clears the bit of an id that is reused. */
SEC("raw_tp/sched_process_fork")
int on_fork(const __u64 *arguments)
{
	__u32 child = task_id((struct task_struct *)arguments[1]);
	__u64 *word = family_word(child);
	__s64 change =
		family_has(process_id((struct task_struct *)arguments[0])) - family_has(child);

	/* Linux 5.10 has no atomic operation but addition. */
	if (word && child && change)
		__sync_fetch_and_add(word, (__u64)change << child % 64);
	return 0;
}

/*
 * Runs whenever the scheduler charges a task for CPU time, so the sum is the kernel's own account.
 * It also finds strays: tasks that have left the events' cgroup, or were started outside it.
 */
SEC("raw_tp/sched_stat_runtime")
int on_runtime(const __u64 *arguments)
{
	__u64 task = arguments[0], length = arguments[1];
	struct source_state *state = is_followed(task) ? only_value(&own_state) : NULL;

	if (!state)
		return 0;
	state->family.runtime += length;
	if (task != bpf_get_current_task() || bpf_current_task_under_cgroup(&own_cgroup, 0))
		return 0;
	state->family.strayed += length;

	struct stray_record stray = {
		{RECORD_STRAY}, task_id((struct task_struct *)task), bpf_ktime_get_ns()};

	if (stray.time < state->family.reported + STRAY_PAUSE)
		return 0;
	state->family.reported = stray.time;
	bpf_ringbuf_output(&ring, &stray, sizeof(stray), BPF_RB_FORCE_WAKEUP);
	return 0;
}
