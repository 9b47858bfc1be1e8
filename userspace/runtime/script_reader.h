/* Names the frames of bpf/script_frame_types.h, and merges them with the native ones. */
#pragma once

#include "bpf/script_frame_types.h"
#include "runtime/loops.h"
#include "runtime/memory.h"
#include "runtime/runtime.h"

/* One process's. */
typedef struct {
	FrameKind kind;
	/* A function's name as it is shown. `scope` may be empty. */
	char *(*spell)(const char *scope, const char *name);
	NameCache *names;
	Memory memory;
	AddressRange code, loop; /* the interpreter's machine code, and its loop */
	AddressRange compiled;	 /* a JIT's code that runs in place of the loop, if there is any */
	LoopFinder loops;
} ScriptReader;

/* Fills in all but `kind` and `spell`. `loop` is as linked. */
void script_reader_init(ScriptReader *reader, const RuntimeSubject *subject, Symbol loop);
void script_reader_read(ScriptReader *reader, const RuntimeSample *sample, RuntimeStack *stack);
