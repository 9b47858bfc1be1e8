/* SPDX-License-Identifier: (MIT OR GPL-2.0-only) */
/* What Ruby's walker and its reader agree on. */
#pragma once

#include "bpf/tls.h"

/* What differs between builds. Its addresses are as linked. */
struct ruby_layout {
	struct tls_place context; /* the thread's execution context, but for module and offset */
	__u64 context_slot;	  /* where the loader puts those two */
	__u64 ids;		  /* the variable that holds the table of symbols' names */
	__u64 code, code_size;	  /* the interpreter's machine code */
	__u32 version;		  /* 301 for 3.1 */
	__u32 frame_size;
	__u32 vm_heap, heap_flags; /* the way to the collector's flags, or 0 */
	__u32 ractor_owner;	   /* the thread that holds a ractor's lock */
};

_Static_assert(sizeof(struct ruby_layout) <= sizeof(((struct runtime_entry *)0)->layout),
	       "it lies in the entry");

#define RUBY_LAYOUT(walk) ((const struct ruby_layout *)(walk)->runtime.layout)

enum ruby_word {
	RUBY_FRAME,	/* a position and flags, and then a struct ruby_frame */
	RUBY_NAMES,	/* a struct ruby_names, for the next frame */
	RUBY_COLLECTOR, /* the thread is collecting garbage */
	RUBY_END,	/* 1 if the walk reached the first frame */
	RUBY_JIT,	/* on the native stack */
};

#define RUBY_KIND_SHIFT 52
#define RUBY_WORD(kind, value) ((__u64)(kind) << RUBY_KIND_SHIFT | (value))
#define RUBY_KIND(word) (WORD_VALUE(word) >> RUBY_KIND_SHIFT)

#define RUBY_NO_POSITION 0xffffffffU
#define RUBY_STARTS_LOOP (1ULL << 32) /* a call of rb_vm_exec() was made for this frame */
#define RUBY_IS_METHOD (1ULL << 33)   /* a block that define_method has made a method of */

struct ruby_frame {
	__u64 body;  /* of its instruction sequence; 0 for a method in C */
	__u64 entry; /* of the method that it is, or is in; 0 for other code */
	__u32 body_identity, entry_identity;
};

/* Each text is cut off by its size, which is 0 if it did not fit. */
struct ruby_names {
	char name[64], file[176];
	__u16 name_size, file_size;
	__u32 first_line;
};

#define RUBY_FRAME_WORDS (sizeof(struct ruby_frame) / 8)
#define RUBY_NAMES_WORDS (sizeof(struct ruby_names) / 8)
