/* The tables of `top`, worked out from its history. */
#pragma once

#include "cli/top_history.h"

typedef enum {
	TOP_FUNCTIONS,
	TOP_CALLERS,
	TOP_PROCESSES,
	TOP_THREADS,
} TopListing;

typedef struct {
	char *key;	    /* the same for one function, process or thread in every table */
	char *name, *where; /* as workloads chose them, so not yet fit for a terminal */
	gint64 self, total; /* the same, but for functions */
	guint32 pid, tid;
	gboolean is_root; /* among callers: the stacks that go no further */
} TopRow;

typedef struct {
	TopListing listing;
	guint32 event;
	guint32 pid, tid; /* or 0 for any */
	gboolean sorts_by_total;
	/* With TOP_CALLERS: the keys of a function, its caller, and so on. Ends with NULL. */
	char **chain;
} TopQuestion;

/* TopRows, the hottest first. `sum` gets the weight of all samples of the process or thread. */
GArray *top_table(const TopHistory *history, const TopQuestion *question, gint64 *sum);
