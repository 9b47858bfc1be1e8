/* What the collector keeps for one process. Each part has one file that writes to it. */
#pragma once

#include "collector/identity.h"
#include "collector/unseen_heaps.h"
#include "jit/hint.h"
#include "runtime/finder.h"
#include "runtime/otel/process_context.h"

typedef struct KernelRow KernelRow;
typedef struct Generator Generator;

/* Where the code is of a runtime that smolder recognises, but has no walker for. */
typedef struct {
	JitRuntime runtime;
	guint64 start, end;
} UnwalkedCode;

struct ProcessState {
	Identity identity;
	ProcessRuntimes runtimes;
	ProcessContext context;
	HeapSight heap_sight;
	KernelRow *kernel_row; /* kernel_table.c's, or NULL */
	UnwalkedCode unwalked; /* jit_frames.c's */
	Generator *generator;  /* jit_frames.c's, or NULL before any sign of generated code */
};
