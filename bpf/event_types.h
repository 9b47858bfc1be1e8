/* SPDX-License-Identifier: (MIT OR GPL-2.0-only) */
/* What the programs for counters, waits and probes share with userspace. */
#pragma once

#include "bpf/shared.h"

/* Which tasks a probe samples. Unlike a perf event's program, it runs for all of them. */
enum task_filter {
	FILTER_NONE,
	FILTER_MEMBERS,
	FILTER_CGROUP,
};

/* One source's constants. */
struct source_settings {
	__u64 period; /* a probe is sampled once in this many hits */
	__u32 quota;  /* if not 0, about the most samples that a CPU takes in a second */
	__u32 counter_count;
	__u32 counts_runnable; /* a wait for a CPU is a wait too */
	__u32 filter;
	__u32 held_pid;		 /* a command that is ours until it has called exec */
	__u32 syscall;		 /* if not 0, 1 + the only system call that is wanted */
	__u32 cpus, spare_slots; /* of the probes' scratch slots, which follow the CPUs' own */
};

struct reading {
	__u64 count, enabled, running;
};

/* What one source remembers on one CPU. */
struct source_state {
	__u64 epoch, threshold, kept; /* see pace() */
	__u64 hits;
	__u64 was_preempted; /* the task that is leaving the CPU */
	struct reading readings[MAX_COUNTERS];
};

#define MAX_PID (4U << 20)

/* A bit for each process or thread id. */
struct members {
	__u64 bits[MAX_PID / 64];
};

#define MAX_WAITING_THREADS 32768

/*
 * A thread's latest wait, which is known by when it began. The flags hold that time too, so one
 * that is set late says nothing of the next wait.
 */
struct wait {
	__u64 since;	/* 0 once it is over */
	__u64 reported; /* userspace has its stack, and wants to hear of its end */
	__u64 settled;	/* it stands for itself alone, or is of no interest */
	__u64 found;	/* it began before we looked */
	__u64 typical;	/* how long the thread's waits have lately been */
};

struct wait_end_record {
	__u8 type;
	__u8 source;
	__u64 task, since, time;
};

/* A waiting thread, seen from outside. Userspace copies its stack. */
struct sleeping_thread {
	struct sample_record record;
	__u64 kernel_words[MAX_KERNEL_FRAMES];
	struct frame frame;
	__u64 stack_end;
};
