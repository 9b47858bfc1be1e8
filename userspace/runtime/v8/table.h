/* Leads from an offset in one function's bytecode or code to its frames. */
#pragma once

#include "runtime/v8/functions.h"
#include "runtime/v8/positions.h"

typedef struct {
	const V8Function *function; /* NULL if it has no script */
	V8Position call;
} V8Inlining;

typedef struct V8Table V8Table;

/*
 * Takes references to the arrays, of V8Position and V8Inlining; either may be NULL. The functions
 * must outlive it. It adds what it comes to hold to `*size`.
 */
V8Table *v8_table_new(const V8Function *function, GArray *positions, GArray *inlinings,
		      FrameFlags flags, gsize *size);
void v8_table_free(V8Table *table);

/* It belongs to the table. An offset that is negative, or has no position, gives the first line. */
Place *v8_table_place(V8Table *table, gint64 offset);
