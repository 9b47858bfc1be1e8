/* SPDX-License-Identifier: (MIT OR GPL-2.0-only) */
/* Samples on a uprobe or a tracepoint, and of the tasks that wake others. */
#pragma once

#include "bpf/family.h"
#include "bpf/sample.h"
#include "bpf/wait_table.h"

#define MAX_SPARE_SLOTS 64

static __always_inline int is_in_scope(void)
{
	if (settings.filter == FILTER_CGROUP)
		return bpf_current_task_under_cgroup(&own_cgroup, 0) == 1;
	return is_followed(bpf_get_current_task());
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

static __always_inline int sample_hit(void *context)
{
	__u64 weight = is_in_scope() ? pick_event() : 0;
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

#if REGISTER_LR < 0	    /* x86-64 */
#define SYSCALL_REGISTER 15 /* orig_ax, in struct pt_regs */

/* An interrupt of user code runs on the task's own stack, and looks like a fault from here. */
static __always_inline int is_in_interrupt(const void *context)
{
	struct task_struct *task = (struct task_struct *)bpf_get_current_task();
	__s64 syscall = 0;

	if (!is_on_own_stack(task, as_number(context)))
		return 1;
	bpf_probe_read_kernel(&syscall, sizeof(syscall),
			      (const __u64 *)task_user_registers(task, PERF_CONTEXT_REGISTERS * 8) +
				      SYSCALL_REGISTER);
	return syscall == -1 && !(BPF_CORE_READ(task, flags) & PF_KTHREAD);
}
#else
#define SERVING_INTERRUPTS 0xf0100 /* HARDIRQ_MASK | SOFTIRQ_OFFSET */

static __always_inline int is_in_interrupt(__attribute__((unused)) const void *context)
{
	struct task_struct *task = (struct task_struct *)bpf_get_current_task();

	return BPF_CORE_READ_BITFIELD_PROBED(task, thread_info.preempt_count) & SERVING_INTERRUPTS;
}
#endif

/* On sched_waking, which runs in the waker. Of a task outside the target it takes no stack. */
static __always_inline int sample_waker(__u64 *arguments)
{
	__u64 task = arguments[0];
	struct wait *wait = wait_of(task);
	__u64 since = wait ? wait->since : 0;

	if (!wait || !since || wait->reported != since)
		return 0;
	int is_idle_task = !bpf_get_current_pid_tgid();

	wait->waker = is_idle_task || is_in_interrupt(arguments) ? WAKER_INTERRUPT : WAKER_OUTSIDE;

	int is_sampled = is_idle_task || is_in_scope();
	__u32 slot = is_sampled ? claim_slot() : 0;

	if (!slot) {
		if (is_sampled)
			wait->waker = WAKER_UNKNOWN;
		return 0;
	}

	struct scratch *scratch = sample_begin(arguments, slot, 1, 0);

	if (scratch) {
		mend_kernel_chain(slot, 0);
		scratch->record.wait =
			(struct wait_id){.task = task,
					 .since = since,
					 .is_interrupt = wait->waker == WAKER_INTERRUPT};
		if (!sample_send(scratch, slot))
			wait->waker = WAKER_UNKNOWN;
	}
	return release_slot(slot);
}

SAMPLER("uprobe", on_uprobe, void *context)
{
	sample_hit(context);
	return 0;
}

SAMPLER("raw_tp", on_tracepoint, __u64 *arguments)
{
	if (settings.takes_wakers)
		sample_waker(arguments);
	else if (!settings.syscall || arguments[1] + 1 == settings.syscall)
		sample_hit(arguments);
	return 0;
}
