/* What the collector keeps for one process. Each part has one file that writes to it. */
#pragma once

#include "collector/identity.h"
#include "runtime/finder.h"

typedef struct KernelRow KernelRow;
typedef struct Generator Generator;

struct ProcessState {
	Identity identity;
	ProcessRuntimes runtimes;
	KernelRow *kernel_row; /* kernel_table.c's, or NULL */
	Generator *generator;  /* jit_frames.c's, or NULL before any sign of generated code */
};
