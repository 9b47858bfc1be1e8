/* SPDX-License-Identifier: (MIT OR GPL-2.0-only) */
/*
 * Time off the CPU. A perf event on the target's context switches takes the stack as a wait begins,
 * and the scheduler's tracepoints tell when it ends. Those run for every task, and look no further
 * than the table of waits. An iterator finds the waits whose stack was not taken.
 */
#pragma once

#include "bpf/family.h"
#include "bpf/sample.h"
#include "bpf/wait_table.h"

#define FIRST_TYPICAL_WAIT (NANOSECONDS / 1000)
#define LOWEST_ADDRESS 0x400000 /* above any pid or descriptor */
#define LONG_WAIT (NANOSECONDS / 10)

MAP(own_sleeping_thread, BPF_MAP_TYPE_ARRAY, __u32, struct sleeping_thread, 0);
/* The threads that may have been waiting since before we began. */
MAP(own_members, BPF_MAP_TYPE_ARRAY, __u32, struct members, 0);

struct task_struct___old {
	long state;
} __attribute__((preserve_access_index));

struct task_struct___new {
	unsigned int __state;
	int on_cpu;
} __attribute__((preserve_access_index));

static __always_inline int is_member(__u32 id)
{
	const struct members *members = only_value(&own_members);

	return members && members->bits[id % MAX_PID / 64] >> id % 64 & 1;
}

static __always_inline int is_asleep(__u64 task)
{
	if (bpf_core_field_exists(
		    ((struct task_struct___new *)task)->__state)) /* from Linux 5.14 */
		return BPF_CORE_READ((struct task_struct___new *)task, __state) != 0;
	return BPF_CORE_READ((struct task_struct___old *)task, state) != 0;
}

static __always_inline int is_exiting(__u64 task)
{
	return BPF_CORE_READ((struct task_struct *)task, flags) & PF_EXITING;
}

static __always_inline __u64 cpu_time_of(__u64 task)
{
	return BPF_CORE_READ((struct task_struct *)task, se.sum_exec_runtime);
}

static __always_inline void report_end(const struct wait *wait, __u64 task, __u64 since, __u64 time,
				       int goes_on)
{
	struct wait_end_record end;

	if (wait->reported != since)
		return;
	__builtin_memset(&end, 0, sizeof(end));
	end.type = RECORD_WAIT_END;
	end.source = source_id;
	end.goes_on = goes_on;
	end.waker = wait->waker;
	end.task = task;
	end.since = since;
	end.time = time;
	bpf_ringbuf_output(&ring, &end, sizeof(end), BPF_RB_NO_WAKEUP);
}

static __always_inline void close_wait(struct wait *wait, __u64 task, __u64 since, __u64 time)
{
	wait->since = 0;
	wait->typical -= wait->typical / 32;
	if (time > since + wait->typical)
		wait->typical = time - since;
	report_end(wait, task, since, time, 0);
}

static __always_inline int end_wait(__u64 task)
{
	struct wait *wait = wait_of(task);

	if (wait && wait->since)
		close_wait(wait, task, wait->since, bpf_ktime_get_ns());
	return 0;
}

/*
 * A kernel does not always run the tracepoints' programs when a thread wakes. If one has run since
 * its wait began, it has not left its CPU again, so its CPU time tells when the wait ended. That
 * time is charged at ticks, so a thread that exits soon after it woke may have none yet.
 */
WALK_FUNCTION int end_missed_wait(__u64 task)
{
	struct wait *wait = wait_of(task);
	__u64 since = wait ? *(volatile __u64 *)&wait->since : 0;

	if (!wait || !since)
		return 0;

	__u64 began_with = *(volatile __u64 *)&wait->runtime;
	__u64 ran = cpu_time_of(task) - began_with, now = bpf_ktime_get_ns();

	if ((ran || task == bpf_get_current_task()) && since == *(volatile __u64 *)&wait->since)
		close_wait(wait, task, since, ran < now - since ? now - ran : since);
	return 0;
}

/* `since` is 0, or when the task was found waiting. */
WALK_FUNCTION int add_wait(__u64 task, __u64 since)
{
	struct wait wait = {.since = since,
			    .found = since,
			    .runtime = cpu_time_of(task),
			    .typical = FIRST_TYPICAL_WAIT};
	struct tally *tally = own_tally();

	if (bpf_map_update_elem(&own_waits, &task, &wait, BPF_NOEXIST) && tally && !wait_of(task)) {
		TALLY(tally->taken);
		TALLY(tally->crowded);
	}
	return 0;
}

/* Notes that the current task begins to wait. Returns how many waits this one stands for, or 0. */
WALK_FUNCTION __u32 begin_wait(void)
{
	__u64 task = bpf_get_current_task();
	const struct source_state *state = only_value(&own_state);

	if (!state || !bpf_get_current_pid_tgid() || !is_followed(task) || is_exiting(task))
		return 0;
	end_missed_wait(task);

	/* A task can be preempted on its way to sleep. */
	int is_runnable = state->was_preempted || !is_asleep(task);

	if (is_runnable && !settings.counts_runnable)
		return 0;

	struct wait *wait = wait_of(task);

	if (!wait) {
		add_wait(task, 0);
		if (!(wait = wait_of(task)))
			return 0;
	}
	wait->runtime = cpu_time_of(task);
	wait->waker = WAKER_UNKNOWN;
	wait->since = bpf_ktime_get_ns();
	if (is_runnable)
		wait->runnable = wait->since;
	/* Threads whose waits are long hold most of the time, so they get most of the samples. */
	return pace(wait->typical + 1);
}

/* Of the system calls that block, only futex() has an address first that threads share. */
static __always_inline __u64 futex_in(const struct frame *frame)
{
	__u64 argument = frame->regs[REGISTER_ARGUMENT];

	return (__s64)argument >= LOWEST_ADDRESS ? argument : 0;
}

SAMPLER("perf_event", on_switch_out, void *context)
{
	__u32 slot = bpf_get_smp_processor_id(), odds = begin_wait();
	int thinning = odds ? sample_admit(1) : -1;

	if (thinning < 0)
		return 0;

	struct scratch *scratch = sample_begin(context, slot, odds, thinning);
	struct wait *wait = wait_of(bpf_get_current_task());

	if (!wait)
		return 0;
	if (scratch) {
		mend_kernel_chain(slot, 0);
		scratch->record.wait = (struct wait_id){bpf_get_current_task(),
							wait->since,
							wait->since,
							{wait->runnable == wait->since}};
		if (settings.has_wakers && load_leaf(slot, 0) == WALK_GOING)
			scratch->record.wait.futex = futex_in(&scratch->walk.frame);
		if (!sample_send(scratch, slot))
			return 0;
		wait->reported = wait->since;
	}
	if (!scratch || scratch->record.weight == 1)
		wait->settled = wait->since;
	return 0;
}

/* This comes just before the perf event of the same switch. */
SEC("raw_tp/sched_switch")
int on_switch(const __u64 *arguments)
{
	struct source_state *state = only_value(&own_state);

	if (state)
		state->was_preempted = (__u8)arguments[0];
	return end_wait(arguments[2]);
}

SEC("raw_tp/sched_wakeup")
int on_wakeup(const __u64 *arguments)
{
	if (!settings.counts_runnable)
		return end_wait(arguments[0]);

	struct wait *wait = wait_of(arguments[0]);

	if (wait && wait->since && wait->runnable != wait->since) {
		wait->runnable = wait->since;
		report_end(wait, arguments[0], wait->since, bpf_ktime_get_ns(), 1);
	}
	return 0;
}

SEC("raw_tp/sched_process_exit")
int on_task_exit(const __u64 *arguments)
{
	__u64 task = arguments[0];

	end_missed_wait(task);
	bpf_map_delete_elem(&own_waits, &task);
	return 0;
}

static __always_inline int is_waiting(__u64 task)
{
	return !BPF_CORE_READ_BITFIELD_PROBED((struct task_struct___new *)task, on_cpu) &&
	       (settings.counts_runnable || is_asleep(task));
}

/* A member that has never been seen to leave a CPU has been waiting since before we began. */
WALK_FUNCTION int find_old_wait(__u64 task)
{
	if (wait_of(task) || !is_member(task_id((struct task_struct *)task)) || !is_waiting(task))
		return 0;
	add_wait(task, bpf_ktime_get_ns());

	struct wait *wait = wait_of(task);

	/* If it woke just now, the tracepoints found no wait to end. */
	if (wait && wait->found == wait->since && !is_waiting(task))
		wait->since = 0;
	return 0;
}

/* struct bpf_iter__task. */
struct iteration {
	struct seq_file **output;
	struct task_struct *task;
};

static __always_inline void take_sleeping_thread(struct sleeping_thread *sleeping_thread,
						 struct task_struct *typed,
						 struct task_struct *task)
{
	struct sample_record *record = &sleeping_thread->record;
	struct task_struct *leader = BPF_CORE_READ(task, group_leader);
	long bytes = bpf_get_task_stack(typed, sleeping_thread->kernel_words,
					sizeof(sleeping_thread->kernel_words), 0);

	describe_task(record, task, (__u64)task_id(leader) << 32 | task_id(task),
		      BPF_CORE_READ(task, cgroups, dfl_cgrp, kn, id));
	record->weight = 1;
	record->kernel_words = bytes > 0 ? (__u64)bytes / sizeof(__u64) : 0;
	if (record->stop == WALK_GOING)
		record->stop = arch_user_frame(task, &sleeping_thread->frame);
	sleeping_thread->frame.sp = sleeping_thread->frame.regs[REGISTER_SP];
	sleeping_thread->frame.fp = sleeping_thread->frame.regs[REGISTER_FP];
	sleeping_thread->frame.exact = 1;
	sleeping_thread->stack_end =
		task == leader ? BPF_CORE_READ(task, mm, start_stack) : arch_thread_pointer(task);
}

/*
 * Shows userspace each wait that has turned out long, but was passed over or stands for others.
 * From here on it stands for itself, so no long wait is missed or multiplied.
 */
SEC("iter/task")
int on_task(struct iteration *iteration)
{
	struct task_struct *typed = iteration->task;
	struct sleeping_thread *sleeping_thread = only_value(&own_sleeping_thread);
	__u64 task = as_number(typed);

	if (!typed || !sleeping_thread || is_exiting(task))
		return 0;
	find_old_wait(task);
	end_missed_wait(task);

	struct wait *wait = wait_of(task);
	__u64 since = wait ? *(volatile __u64 *)&wait->since : 0;

	if (!wait || !since || wait->settled == since ||
	    (wait->found != since && bpf_ktime_get_ns() < since + LONG_WAIT))
		return 0;
	take_sleeping_thread(sleeping_thread, typed, (struct task_struct *)task);
	sleeping_thread->record.wait = (struct wait_id){
		task,
		since,
		wait->found == since ? BPF_CORE_READ((struct task_struct *)task, start_time)
				     : sleeping_thread->record.time,
		{settings.counts_runnable && (wait->runnable == since || !is_asleep(task))}};
	if (settings.has_wakers && sleeping_thread->record.stop == WALK_GOING)
		sleeping_thread->record.wait.futex = futex_in(&sleeping_thread->frame);
	if (!bpf_seq_write(*iteration->output, sleeping_thread, sizeof(*sleeping_thread)))
		wait->reported = wait->settled = since;
	return 0;
}
