/* SPDX-License-Identifier: (MIT OR GPL-2.0-only) */
/* What the walker of Erlang's BEAM and its reader share. */
#pragma once

#include "bpf/script_hash.h"

/* Addresses are as linked, and offsets are in bytes. */
struct erlang_layout {
	__u64 ranges;	      /* three tables of the loaded modules; 0 until all of this is known */
	__u64 active_index;   /* which of them is in use */
	__u64 root_pc;	      /* where a scheduler's loop would return to */
	__u32 root_slot;      /* where that address is, from the scheduler's registers */
	__u32 x_registers;    /* likewise, what generated code keeps a pointer to */
	__s32 scheduler_slot; /* where a thread has its scheduler's address, from its own pointer */
	__s32 thread_id;      /* its pthread_t, from the same */
	__u32 process_heap;   /* a process's heap, whose end follows and is its stack's */
	__u32 process_call;   /* the function that it last entered, if that is native */
	__u32 module_md5;     /* in a module's header */
	__u32 keeps_frame_pointers; /* its C code */
};

#define ERLANG_LAYOUT(walk) ((const struct erlang_layout *)(walk)->runtime.layout)

/* The start of ErtsSchedulerData. */
struct erlang_scheduler {
	__u64 registers; /* Erlang's, on the thread's stack: native calls start below them */
	__u64 timers[3];
	__u64 thread;
	__u64 progress[16];
	__u64 process; /* the one that it is running, or 0 */
	__u32 is_dirty, padding;
	__u64 number;
};

#define ERLANG_PROCESS_TOP 88 /* of its stack, as last saved */
#define ERLANG_CODE_INDEXES 3

/* How a function ends on arm64: ldr x30, [x20], #8, or ldp xN, x30, [x20], #16. */
#define ERLANG_POPS_LINK(word) ((word) == 0xf840869e || (word) >> 5 == 0xa8c17a80 >> 5)

struct erlang_ranges {
	__u64 modules, count, room, middle;
};

/* A module's code, which starts with its header. A purged one's is empty. */
struct erlang_range {
	__u64 start, end;
};

/* Another module may take a purged one's place, but not with its MD5. */
WALK_INLINE __u64 erlang_identity(__u64 header, const __u64 md5[2])
{
	return script_mix(script_mix(header, md5[0]), md5[1]) | 1;
}

#define ERLANG_KIND_SHIFT 53
#define ERLANG_WORD(kind, value) ((__u64)(kind) << ERLANG_KIND_SHIFT | (value))
#define ERLANG_KIND(word) (WORD_VALUE(word) >> ERLANG_KIND_SHIFT)
#define ERLANG_VALUE(word) ((word) & ((1ULL << ERLANG_KIND_SHIFT) - 1))

enum erlang_kind {
	/* Generated code's native frame: a mark, or 0 between processes; then its frame pointer. */
	ERLANG_STEP,
	/* Of a process's frames: that mark, or 0 if dirty; then what that pointer must be, or 0. */
	ERLANG_START,
	ERLANG_UNSURE, /* the stack's top is a guess, which the first frame's size must bear out */
	ERLANG_NIF,    /* its arity; then the atoms of its module and its name */
	ERLANG_MODULE, /* of the next frames: its header; then its identity */
	ERLANG_FRAME,  /* see below */
	ERLANG_END,    /* 1 + the stack's size in words, or 0 if frames are missing */
};

/*
 * A frame is an offset in its module, and its position: 1 + the index of the stack's word that had
 * it, or 0 if it was in a register.
 */
#define ERLANG_POSITION_SHIFT 32
#define ERLANG_EXACT (1ULL << 52) /* the offset is no return address */
#define ERLANG_MAX_STACK_WORDS 16384
/* Beyond so many words from the top, a return address that repeats the last is left out. */
#define ERLANG_LEAF_WORDS 32

/* The collector is woken for the first sample in each such stretch of a module. */
#define ERLANG_NOTICE_SHIFT 9
