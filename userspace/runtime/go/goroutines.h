/*
 * Samples the goroutines that have no thread, from outside and without stopping them. The work of
 * one call is bounded, however many there are.
 */
#pragma once

#include "elf/facts.h"
#include "process/process.h"

#define GO_REASON_SIZE 32

typedef struct {
	const Process *process;
	GoProgram program;
	guint64 bias; /* an address in the process, less that address as linked */
} GoProcess;

typedef struct {
	guint64 odds; /* how many goroutines it stands for */
	gboolean is_runnable;
	char reason[GO_REASON_SIZE]; /* in the runtime's words; "" if it has none */
	guint64 pc, sp, fp;
	guint64 link;	 /* the link register, if the function at `pc` has no frame yet; or 0 */
	gboolean is_new; /* it has never run, so `pc` is no return address */
	guint64 labels;	 /* for go_read_labels(), or 0 */
	/* Its stack from `sp` up. Empty if it ran during every attempt to read it. */
	const guint8 *stack;
	gsize stack_size;
} Goroutine;

typedef void GoroutineTaker(void *context, const Goroutine *goroutine);

/* Whether this build's goroutines can be sampled. */
gboolean goroutines_are_readable(const GoProgram *program);

/* Gives up to `most` of the program's own. Their odds add up to an unbiased count of all. */
void goroutines_sample(const GoProcess *go, guint most, GoroutineTaker *take, void *context);
