/* The functions of Go's table one by one, for the unwind table. */
#pragma once

#include "elf/go/table.h"

/* A table of values by PC, read one run at a time. */
typedef struct {
	Cursor code;
	guint quantum;
	Span span;
	gint32 value;
} GoRuns;

/* Moves on to the next run; FALSE at the end. */
gboolean go_runs_next(GoRuns *runs);

typedef struct {
	Span span;
	const char *name;
	gboolean is_top;    /* the runtime's own tracebacks end here */
	gboolean writes_sp; /* in a way that `depths` does not follow */
	GoRuns depths;	    /* how far the stack pointer has moved since the entry */
} GoFunction;

guint32 go_table_count(const GoTable *table);
/* The last function that starts at or below an address; 0 if there is none. */
guint32 go_table_find(const GoTable *table, guint64 address);
/* FALSE for a malformed function, and for C code that Go's linker has placed among its own. */
gboolean go_table_get(const GoTable *table, guint32 index, GoFunction *function);
