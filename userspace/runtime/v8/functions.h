/* The functions of one process, with their scripts' lines, kept apart from what becomes of them. */
#pragma once

#include "runtime/v8/heap.h"

/* Each isolate numbers its own scripts, and Node gives each isolate a thread. */
typedef struct {
	guint64 identity;
	guint32 tid;
} V8Key;

typedef struct V8Script V8Script;

typedef struct {
	V8Key key;
	guint64 shared, bytecode; /* where they were when last read; there may be no bytecode */
	char *name;
	const char *file;
	const V8Script *script;
	gint32 start;	   /* its first character */
	GArray *positions; /* of its bytecode */
} V8Function;

typedef struct V8Functions V8Functions;

V8Functions *v8_functions_new(V8Heap *heap);
/* Frees every function too. */
void v8_functions_free(V8Functions *functions);
gsize v8_functions_size(const V8Functions *functions);

/* What a SharedFunctionInfo has now, as the walker gives it; or 0. */
guint64 v8_identity(V8Heap *heap, guint64 shared);
/* The BytecodeArray that it has now, or 0. */
guint64 v8_bytecode(V8Heap *heap, guint64 shared);

/* NULL if it is not known, and is no longer at `shared`. */
V8Function *v8_function(V8Functions *functions, V8Key key, guint64 shared);
/* Catches up with bytecode that has been moved, or dropped and made again. */
void v8_function_refresh(V8Functions *functions, V8Function *function);
/* 0 if it is unknown. V8_NOWHERE gives the function's first line. */
guint32 v8_function_line(const V8Function *function, gint32 character);
