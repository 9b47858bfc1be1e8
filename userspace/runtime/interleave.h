/* Puts an interpreter's frames among the native ones, in the order of the calls. */
#pragma once

#include "runtime/stack.h"

typedef struct {
	guint64 start, size;
} AddressRange;

static inline gboolean address_range_holds(AddressRange range, guint64 address)
{
	return address - range.start < range.size;
}

typedef struct {
	Place *place;
	/* An address in the native frame that evaluates it; or 0 for the next that `is_loop`. */
	guint64 anchor;
} ScriptCall;

typedef struct {
	const ScriptCall *calls; /* leaf first */
	guint count;
	gboolean is_complete; /* they reach the thread's first call */
	AddressRange code;    /* the interpreter's own machine code */
} ScriptStack;

/* The frames of the interpreter's loop must have `is_loop` set, and no others. */
void interleave(const RuntimeSample *sample, const ScriptStack *script, RuntimeStack *stack);
