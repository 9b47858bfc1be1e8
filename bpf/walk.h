/* SPDX-License-Identifier: (MIT OR GPL-2.0-only) */
/*
 * What stepping code may use. It is compiled twice: scratch.h gives these functions to the BPF
 * program, where they read the live process, and collector/stack_copy.c gives them to userspace,
 * where the stack is a copy.
 *
 * The verifier checks a WALK_FUNCTION once, on its own, however often it is called. Linux 5.10 lets
 * such a function take only numbers, hence the handle; all other state belongs in struct walk.
 * Calls nest eight deep at most and share 512 bytes of stack; a runtime's step is the fifth.
 */
#pragma once

#include "bpf/shared.h"

#define WALK_INLINE static inline __attribute__((always_inline))

/* Whether the runtime has a frame by RUNTIME_CLAIMS_BARE. */
enum walk_bare {
	BARE_NO,
	BARE_YES,
	BARE_FRAMELESS, /* by its instructions, the return address is on top of the stack */
};

struct walk {
	struct frame frame;
	struct runtime_entry runtime; /* the one in hand: see walk_take_up() */
	__u64 runtime_state[16];      /* its own, and zero each time that it is taken up */
	__u32 unreadable;	      /* set by a failed walk_stack_word() */
	__u32 bare;		      /* an enum walk_bare, for the runtime's step */
	__u32 in_hand;		      /* 1 + its index, or 0 */
	__u32 flags;		      /* those of all the process's runtimes together */
	struct runtime_entry runtimes[PROCESS_RUNTIMES];
};

#ifdef __bpf__
typedef __u32 walk_handle;
#define WALK_FUNCTION __attribute__((noinline))
#define WALK_SUPPLIED WALK_INLINE
WALK_INLINE struct walk *walk_of(walk_handle handle);
/* A bit for each kind of runtime whose walker this load of the program has. */
const volatile __u32 loaded_walkers;
#define WALK_HAS_ANY (loaded_walkers != 0)
#define WALK_HAS(kind) (loaded_walkers >> (kind)&1)
#else
typedef struct walk *walk_handle;
#define WALK_FUNCTION static inline
#define WALK_SUPPLIED
#define walk_of(handle) (handle)
#define WALK_HAS_ANY 1
#define WALK_HAS(kind) 1
#endif

/*
 * How each of a runtime's WALK_FUNCTIONs starts. Before Linux 6.8 the verifier checks a function
 * that is never called too, so it must see at the top that the rest is dead.
 */
#define walk_for(kind, handle) (WALK_HAS(kind) ? walk_of(handle) : (struct walk *)0)

/* Defines one of the functions that runtime.h calls, for a runtime that has no use for it. */
#define WALK_UNUSED_HOOK(name) \
	WALK_INLINE int name(walk_handle handle) \
	{ \
		(void)handle; \
		return WALK_BAD_FRAME; \
	}

/* An aligned word of the stack as it was at the sample, or 0 with `unreadable` set. */
WALK_SUPPLIED __u64 walk_stack_word(struct walk *walk, __u64 address);

/* Any of the process's memory; 0 on success. Userspace sees it as it is now, a little later. */
WALK_SUPPLIED long walk_read(struct walk *walk, void *buffer, __u32 size, __u64 address);

/* Adds a word to the stack; non-zero if there is no room. */
WALK_SUPPLIED int walk_emit(struct walk *walk, __u64 word);

/* Wakes userspace at once if `key` is new, so that it reads a name while the name is there. */
WALK_SUPPLIED void walk_notice(struct walk *walk, __u64 key);

/* Adds a runtime's frame: a 56-bit value and `count` more words, a constant. All or nothing. */
WALK_SUPPLIED int walk_emit_runtime(struct walk *walk, __u64 value, const __u64 *more, __u32 count);

/* Moves to the caller, whose other registers are then unknown. */
WALK_INLINE int walk_return(struct walk *walk, __u64 pc, __u64 sp, __u64 fp)
{
	if (walk->unreadable)
		return WALK_UNREADABLE;
	if (!pc || WORD_TAG(pc))
		return WALK_BAD_FRAME;
	walk->frame.pc = pc;
	walk->frame.sp = sp;
	walk->frame.fp = fp;
	walk->frame.exact = 0;
	return WALK_GOING;
}
