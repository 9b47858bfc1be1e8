/* The functions of one process, with their scripts' lines, kept apart from what becomes of them. */
#pragma once

#include "runtime/v8/script.h"

typedef struct {
	V8Key key;
	guint64 shared, bytecode; /* where they were when last read; there may be no bytecode */
	char *name;
	const V8Script *script;
	gint32 start; /* its first character */
	V8Definition definition;
	GArray *positions; /* of its bytecode */
} V8Function;

typedef struct V8Functions V8Functions;

/* `maps` may be NULL. */
V8Functions *v8_functions_new(V8Heap *heap, V8Maps *maps);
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
