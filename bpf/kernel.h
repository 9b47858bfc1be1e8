/* SPDX-License-Identifier: (MIT OR GPL-2.0-only) */
/* The few kernel fields that the programs read. libbpf finds their offsets at load time. */
#pragma once

#include <linux/bpf.h>
#include <linux/types.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#define PF_EXITING 0x00000004
#define PF_IO_WORKER 0x00000010
#define PF_KTHREAD 0x00200000

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)
struct inode {
	unsigned long i_ino;
	__u32 i_generation;
};

struct file {
	struct inode *f_inode;
};

struct percpu_counter {
	__s64 count;
};

#define MM_ANONPAGES 1

struct mm_struct {
	struct file *exe_file;
	unsigned long exec_vm, start_code, start_stack;
	struct percpu_counter rss_stat[MM_ANONPAGES + 1];
};

/* Before Linux 6.2. */
struct mm_rss_stat {
	struct {
		__s64 counter;
	} count[MM_ANONPAGES + 1];
};

struct mm_struct___counted {
	struct mm_rss_stat rss_stat;
};

struct ns_common {
	unsigned int inum;
};

struct pid_namespace {
	struct ns_common ns;
};

struct upid {
	int nr;
	struct pid_namespace *ns;
};

struct pid {
	unsigned int level;
	struct upid numbers[1];
};

struct cgroup_subsys_state {
	__u64 serial_nr;
};

struct kernfs_node {
	__u64 id;
};

struct cgroup {
	struct kernfs_node *kn;
};

struct css_set {
	struct cgroup *dfl_cgrp;
	struct cgroup_subsys_state *subsys[2];
};

struct sched_entity {
	__u64 sum_exec_runtime;
};

struct thread_info {
	int preempt_count;
};

struct task_struct {
	struct thread_info thread_info;
	struct sched_entity se;
	struct css_set *cgroups;
	void *stack;
	unsigned long sas_ss_sp, sas_ss_size;
	unsigned int flags;
	struct mm_struct *mm;
	unsigned in_execve : 1;
	struct task_struct *group_leader, *real_parent;
	int pid, tgid;
	struct pid *thread_pid;
	__u64 start_time, self_exec_id, parent_exec_id;
	char comm[16];
};
#pragma clang attribute pop

/* Set by userspace before the load. */
const volatile __u32 has_task_pt_regs, has_tai;
const volatile __u32 kernel_stack_size;
const volatile __u32 own_pid_namespace; /* its inode number, or 0 for the initial one */

/* The verifier allows no arithmetic on a typed pointer, nor passing one to a global function. */
static __always_inline __u64 as_number(const void *pointer)
{
	__u64 number = 0;

	bpf_probe_read_kernel(&number, sizeof(number), &pointer);
	return number;
}

/* Where the kernel saved the task's user registers, which take `size` bytes. */
static __always_inline const void *task_user_registers(struct task_struct *task, __u32 size)
{
	if (!has_task_pt_regs) /* before Linux 5.15 */
		return (const char *)BPF_CORE_READ(task, stack) + kernel_stack_size - size;

	struct task_struct *current = (struct task_struct *)bpf_get_current_task();
	const void *own = (const void *)bpf_task_pt_regs(bpf_get_current_task_btf());

	if (task == current)
		return own;
	/* They lie alike in every task's stack. */
	return (const char *)BPF_CORE_READ(task, stack) +
	       (as_number(own) - (__u64)BPF_CORE_READ(current, stack));
}

/* Interrupts and softirqs mostly run on stacks of their own. */
static __always_inline int is_on_own_stack(struct task_struct *task, __u64 address)
{
	__u64 bottom = (__u64)BPF_CORE_READ(task, stack);

	return address - bottom <= as_number(task_user_registers(task, 0)) - bottom;
}

/*
 * Stands for the task's place in all cgroup hierarchies, v1 too. Tasks with the same places share a
 * css_set. Its address can be reused, so two numbers that never are go in as well.
 */
static __always_inline __u64 task_cgroups(struct task_struct *task, __u64 unified_id)
{
	struct css_set *set = BPF_CORE_READ(task, cgroups);
	__u64 key = unified_id * 0x9e3779b97f4a7c15ULL + (__u64)set;

	return key * 0xbf58476d1ce4e5b9ULL + BPF_CORE_READ(set, subsys[1], serial_nr);
}

#define MAX_PID_NAMESPACE_LEVEL 32

/* A task's id as our pid namespace has it, or 0 if the task lies outside. */
__attribute__((noinline)) __u32 task_own_id(__u64 task)
{
	struct pid *pid = BPF_CORE_READ((struct task_struct *)task, thread_pid);
	__u32 level = BPF_CORE_READ(pid, level);
	const char *number = (const char *)&pid->numbers[0];

	for (__u32 i = 0; i <= MAX_PID_NAMESPACE_LEVEL && i <= level; i++) {
		/* Or clang 19 merges the bounds into one that Linux 5.10 and 6.1 cannot follow. */
		asm volatile("" : "+r"(i));

		const struct upid *upid = (const struct upid *)(number + i * sizeof(*upid));

		if (BPF_CORE_READ(upid, ns, ns.inum) == own_pid_namespace)
			return BPF_CORE_READ(upid, nr);
	}
	return 0;
}

static __always_inline __u32 task_id(struct task_struct *task)
{
	return own_pid_namespace ? task_own_id((__u64)task) : (__u32)BPF_CORE_READ(task, pid);
}

/* The current task's process id << 32 | its thread id, as our pid namespace has them. */
static __always_inline __u64 task_own_ids(struct task_struct *task)
{
	if (!own_pid_namespace)
		return bpf_get_current_pid_tgid();
	return (__u64)task_own_id((__u64)BPF_CORE_READ(task, group_leader)) << 32 |
	       task_own_id((__u64)task);
}
