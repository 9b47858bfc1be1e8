/* Merges a sample's Python frames with its native ones, in the order of the calls. */
#pragma once

#include "runtime/loops.h"
#include "runtime/python/layout.h"
#include "runtime/runtime.h"
#include "runtime/thread_names.h"

/* What all Python processes share. */
typedef struct {
	Place *unknown, *trampoline;
	/* Of the sample in hand. */
	GArray *calls;
	guint64 outermost_local;
} PythonShared;

void *python_shared_new(void);
void python_shared_free(void *data);

/* One process's. Start it with the last field zero. */
typedef struct {
	PythonShared *shared;
	const Process *process; /* may be NULL */
	NameCache *names;
	guint64 bias;
	PythonLayout layout;
	Memory memory;
	ThreadNames *threads;	 /* may be NULL */
	AddressRange code, loop; /* the interpreter's machine code, and _PyEval_EvalFrameDefault */
	LoopFinder loops;
} PythonReader;

void python_reader_read(PythonReader *reader, const RuntimeSample *sample, RuntimeStack *stack);
