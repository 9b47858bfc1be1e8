/* SPDX-License-Identifier: (MIT OR GPL-2.0-only) */
/* What the programs for counters, waits and probes share with userspace. */
#pragma once

#include "bpf/shared.h"

/* Which of the tasks that a program runs for are sampled. */
enum task_filter {
	FILTER_NONE,
	FILTER_FAMILY,
	FILTER_CGROUP, /* only for probes, whose programs run for every task */
};

/* One source's constants. */
struct source_settings {
	__u64 period;		/* if not 0, the program itself takes one in this many events */
	__u64 timer_period;	/* what a timer's sample weighs, or 0 if the event is no timer */
	__u32 timer_is_partial; /* the program runs only in user code, or only in the kernel */
	__u32 quota;		/* if not 0, about the most samples that a CPU takes in a second */
	__u32 counter_count;
	__u32 counts_runnable; /* a wait for a CPU is a wait too */
	__u32 has_wakers;      /* another source samples those who end the waits */
	__u32 takes_wakers;    /* a probe samples only those who end another source's waits */
	__u32 keeps_ranges;    /* userspace has a live set, and wants to hear what leaves it */
	__u32 probes_calls;    /* an allocator's functions may be probed */
	__u32 page_shift;
	__u32 filter;
	__u32 held_pid;		 /* a command that is ours until it has called exec */
	__u32 syscall;		 /* if not 0, 1 + the only system call that is wanted */
	__u32 cpus, spare_slots; /* of the probes' scratch slots, which follow the CPUs' own */
};

struct reading {
	__u64 count, enabled, running;
};

/* One CPU's timer. Times are by the event's own clock, which stops while its cgroup is away. */
struct timer_state {
	__u64 period; /* the one that it really has */
	__u64 count;  /* the time of the last tick */
	__s64 late;   /* how far that lay past the periods that were counted */
	__u64 ticks;
	__s64 owed; /* the time that has passed, less the weights that were given for it */
};

/* The family's CPU time on one CPU, by the scheduler's account. */
struct family_state {
	__u64 runtime;
	__u64 strayed;	/* the part of it outside the events' cgroup */
	__u64 reported; /* when userspace was last told of a stray */
};

struct stray_record {
	__u8 type[4];
	__u32 tid;
	__u64 time;
};

/* Addresses of one huge page in which a CPU has just had a fault. */
struct recent_region {
	__u64 first_page, jiffies;
	__u32 host_pid, pid;
};

#define RECENT_REGIONS 8

/* What one source remembers on one CPU. */
struct source_state {
	__u64 epoch, threshold, kept; /* see pace() */
	__u64 hits;
	__u64 was_preempted; /* the task that is leaving the CPU */
	struct reading readings[MAX_COUNTERS];
	struct timer_state timer;
	struct family_state family;
	struct recent_region recent[RECENT_REGIONS];
};

#define MAX_PID (4U << 20)

#define FAMILY_BLOCK_WORDS 512
#define FAMILY_BLOCKS (MAX_PID / 64 / FAMILY_BLOCK_WORDS)

struct family_block {
	__u64 bits[FAMILY_BLOCK_WORDS];
};

/* A bit for each thread id. */
struct members {
	__u64 bits[MAX_PID / 64];
};

#define MAX_WAITING_THREADS 32768

/* Who ended a wait, as far as is known without a sample of the waker. */
enum waker {
	WAKER_UNKNOWN,
	WAKER_OUTSIDE, /* a task that is not the target's, or that a rule excludes */
	WAKER_INTERRUPT,
};

/*
 * A thread's latest wait, which is known by when it began. The flags hold that time too, so one
 * that is set late says nothing of the next wait.
 */
struct wait {
	__u64 since;	/* 0 once it is over */
	__u64 reported; /* userspace has its stack, and wants to hear of its end */
	__u64 settled;	/* it stands for itself alone, or is of no interest */
	__u64 found;	/* it began before we looked */
	__u64 runnable; /* the thread lacks only a CPU */
	__u64 waker;	/* an enum waker */
	__u64 runtime;	/* the thread's CPU time when it began */
	__u64 typical;	/* how long the thread's waits have lately been */
};

struct wait_end_record {
	__u8 type;
	__u8 source;
	__u8 goes_on; /* only the blocking has ended, and the thread now waits for a CPU */
	__u8 waker;
	__u64 task, since, time;
};

/* A waiting thread, seen from outside. Userspace copies its stack. */
struct sleeping_thread {
	struct sample_record record;
	__u64 kernel_words[MAX_KERNEL_FRAMES];
	struct frame frame;
	__u64 stack_end;
};
