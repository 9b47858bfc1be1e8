/* SPDX-License-Identifier: (MIT OR GPL-2.0-only) */
/* The types that the BPF programs share with userspace. */
#pragma once

#include <linux/types.h>

#include "bpf/perf_map_types.h"
#include "bpf/rule.h"
#include "bpf/runtimes.h"

#define MAX_FRAMES 1024
#define MAX_KERNEL_FRAMES 127
#define MAX_MAPPINGS 64
#define MAX_SOURCES 16
#define MAX_COUNTERS 4

/* DWARF registers 0 to 31, and PowerPC's link register as 32. */
#define WALK_REGISTERS 33

/*
 * A user stack is a list of words, leaf first, each with a tag in its top byte. An untagged word is
 * an address inside an instruction of a frame: the leaf's own, or a return address less one.
 */
#define WORD_TAG_SHIFT 56
#define WORD_VALUE(word) ((word) & ((1ULL << WORD_TAG_SHIFT) - 1))
#define WORD_TAG(word) ((word) >> WORD_TAG_SHIFT)
#define TAG_SP 0x40ULL	    /* the stack pointer of the frame before it */
#define TAG_OWNER 0x41ULL   /* whose runtime frames follow: see runtime_owner_word() */
#define TAG_RUNTIME 0x80ULL /* plus the count of further words, which only its runtime reads */
#define MAX_FRAME_WORDS 8192

/* Why a walk ended. */
enum walk_stop {
	WALK_GOING,
	WALK_WHOLE,
	WALK_NO_USER_STACK,
	/* The kernel leaves these to userspace, and sends the rest of the stack. */
	WALK_NO_PROCESS,
	WALK_NO_MAPPING,
	WALK_NO_RULES,
	WALK_COMPLEX,
	/* These are final. */
	WALK_TOO_DEEP,
	WALK_UNREADABLE,
	WALK_BAD_FRAME,
	WALK_32_BIT,
	WALK_OTHER_NAMESPACE,
};

#define WALK_IS_MISS(stop) ((stop) >= WALK_NO_PROCESS && (stop) <= WALK_COMPLEX)

/* One frame of a walk. */
struct frame {
	__u64 pc, sp, fp;
	__u16 depth;
	__u16 is_guessed; /* a frame pointer led here, or to a frame nearer the leaf */
	/* In the leaf and after a signal frame: `pc` is no return address, and `regs` is valid. */
	__u32 exact;
	__u64 regs[WALK_REGISTERS];
};

/* What tells a process, and the state of its code, from an earlier one with its pid. */
struct process_stamp {
	__u64 start_time;
	__u32 exec_id;
	__u32 exec_pages;
};

enum record_type {
	RECORD_SAMPLE,
	RECORD_JIT,
	RECORD_WAIT_END,
	RECORD_STRAY,
};

/* Which wait a stack belongs to. */
struct wait_id {
	__u64 task, since;
	__u64 from; /* when the time that this stack accounts for begins */
	union {
		__u64 is_runnable;  /* under `wall`: from then on it lacks only a CPU */
		__u64 futex;	    /* under `wakeup`: the address that it waits on, or 0 */
		__u64 is_interrupt; /* in the sample of its waker */
	};
};

/*
 * A sample in the ring. After it come the kernel's addresses, the side words and the user stack's
 * words; then, if the walk ended in a miss, a struct stack_rest.
 */
struct sample_record {
	__u8 type;
	__u8 source;
	__u8 stop;
	__u8 kernel_words;
	__u16 side_words; /* an interpreter's frames, which are not on the stack */
	__u16 user_words;
	__u32 pid, tid;
	__u32 cpu;
	__u16 padding;
	__u8 is_kernel_thread;
	__u8 thinning; /* it stands for 2 to this power samples, as the ring was nearly full */
	__u64 time;
	__u64 weight;	  /* of a wait, how many like it this one stands for */
	__u64 tai;	  /* CLOCK_TAI at `time`, or 0 before Linux 6.1 */
	__u64 cgroup;	  /* the same for tasks that are in the same cgroups, and never shown */
	__u64 generation; /* of the process_entry that was used, or 0 */
	struct process_stamp stamp;
	struct perf_map_version perf_map;
	union {
		__u64 counters[MAX_COUNTERS];
		struct wait_id wait;
	};
	char process[16], thread[16];
};

#define COPY_PAGE 4096U
#define COPY_PAGES 32U
/* A walk may cross to another stack: from a signal's, or between Go's. */
#define COPY_EXTENTS 4U

struct stack_extent {
	__u64 start;
	__u32 pages;
	__u32 absent; /* a bit for each page that could not be read */
};

/* What userspace needs to finish a walk. The extents' pages follow it, in order. */
struct stack_rest {
	struct frame leaf, missed;
	struct stack_extent extents[COPY_EXTENTS];
};

/* What became of one source's samples on one CPU. */
struct tally {
	__u64 taken, ring_full, excluded, busy, thinned, crowded;
	__u64 throttled;   /* samples after which the kernel stopped the event for a while */
	__u64 nanoseconds; /* spent on the samples that were sent */
	__u64 shortened;   /* copies cut short because the ring was filling */
};

/* In place of an object's id, for generated code. */
#define OBJECT_FRAME_POINTER 0U
#define OBJECT_USERSPACE 0xffffffffU /* only userspace has its rules */

struct mapping_entry {
	__u64 start, offset;
	__u32 pages; /* of 4 KiB */
	__u32 object;
};

enum runtime_flags {
	RUNTIME_CLAIMS_GENERATED = 1, /* it steps all code that is in no file */
	RUNTIME_WANTS_SP = 2,	      /* each native frame is followed by a TAG_SP word */
	RUNTIME_CLAIMS_BARE = 4,      /* it steps its own file's code that no table describes */
	RUNTIME_RELOCATABLE = 8, /* with another bias, it serves any process that maps its file */
	RUNTIME_WALKS_SIDE = 16, /* its frames are off the stack, and are walked first */
	RUNTIME_NOTES_REST = 32, /* after a miss, it notes what will have changed before long */
	RUNTIME_NAMES_ALL_CODE = 64, /* its process needs no perf map */
	RUNTIME_UNPROTECTS_CODE =
		128, /* its JIT keeps making pages writable in place of executable */
};

#define RUNTIME_CLAIMS 2
#define PROCESS_RUNTIMES 3

struct runtime_entry {
	__u16 kind, flags;
	__u32 object; /* its own file */
	__u64 bias;   /* an address of that file in the process, less the address as linked */
	struct {
		__u64 start, end;
	} claims[RUNTIME_CLAIMS]; /* code that the runtime steps itself, even inside a file */
	__u64 layout[42];	  /* the runtime's own struct of addresses and offsets */
};

/* It also tells whether the kernel took the runtime for the same file, in the same place. */
static inline __u64 runtime_owner_word(const struct runtime_entry *runtime)
{
	return TAG_OWNER << WORD_TAG_SHIFT |
	       (__u64)(__u32)(runtime->object + (runtime->bias >> 12)) << 8 | (__u8)runtime->kind;
}

/* The kernel's copy of what userspace knows of a process. */
struct process_entry {
	struct process_stamp stamp; /* zero before its first sample: only the runtimes then hold */
	/* Unique, and the time up to which the mappings are known. */
	__u64 generation;
	__u64 excluded;
	/* As in its last sample. An exclusion holds for as long as both stay the same. */
	__u64 cgroup, name[2];
	__u64 loader_slot; /* where its program has the address of the loader's r_debug, or 0 */
	struct perf_map_hint perf_map;
	struct runtime_entry runtimes[PROCESS_RUNTIMES]; /* the unused ones come last */
	struct mapping_entry mappings[MAX_MAPPINGS];	 /* in address order */
};

#define MAX_KNOWN_PROGRAMS 64

/* How to find a program's runtime in a process that userspace has not described. */
struct known_program {
	__u64 loader_slot; /* less the start of the program's code */
	__u64 dynamic;	   /* where the runtime's file has its dynamic section, as linked */
	struct runtime_entry runtime;
};

/*
 * Chunks of rules lie in an arena of 32-bit cells: a chunk's rules, then an index that gives the
 * row covering the start of each slice and the last row, then the rows, as start | rule << 16.
 */
#define ARENA_BLOCK_CELLS 1024U
#define SLICE_SHIFT 10
#define INDEX_CELLS (CHUNK_SIZE / (1U << SLICE_SHIFT) + 1)
#define RULE_CELLS (sizeof(struct unwind_rule) / sizeof(__u32))

struct arena_block {
	__u32 cells[ARENA_BLOCK_CELLS];
};

struct chunk_key {
	__u32 object, chunk;
};

/* Positions in the arena. */
struct chunk_entry {
	__u32 rules, index;
};

_Static_assert(sizeof(struct sample_record) % 8 == 0 && sizeof(struct stack_rest) % 8 == 0,
	       "what follows them is read as words");
_Static_assert(sizeof(struct mapping_entry) == 24 && sizeof(struct runtime_entry) == 384,
	       "the process table's size follows from these");
