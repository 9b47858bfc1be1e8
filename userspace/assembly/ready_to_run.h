/* Finds the methods in an assembly's precompiled code, which is in the ReadyToRun format. */
#pragma once

#include "assembly/pe.h"

typedef struct ReadyToRun ReadyToRun;

/* It borrows the file. NULL without such code, or in a version of the format that is not known. */
ReadyToRun *ready_to_run_new(const PeFile *pe);
void ready_to_run_free(ReadyToRun *code);

typedef struct {
	gboolean is_stub;
	guint32 method;	   /* its row, or 0 if it is not known */
	guint32 il_offset; /* or IL_UNKNOWN */
} PrecompiledPlace;

PrecompiledPlace ready_to_run_find(const ReadyToRun *code, guint32 address);
