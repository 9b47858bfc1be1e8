/* Userspace's side of bpf/walk.h: a walk over the copy of a stack that the kernel sent. */
#pragma once

#include "bpf/walk.h"
#include "process/process.h"

typedef struct {
	struct walk walk;	       /* first, so that a walk is its copy */
	const struct stack_rest *rest; /* with its pages after it */
	const Process *process;	       /* for all memory but the stack; may be NULL */
	GArray *words;		       /* what has been emitted */
	gboolean outrun;	       /* a read fell outside the copy */
} StackCopy;

/* Whether the copy spans `address`. */
gboolean stack_copy_holds(const StackCopy *copy, guint64 address);
