/* What the agent and its worker processes cost. Call from the thread that starts the workers. */
#pragma once

#include <glib.h>

typedef struct {
	gint64 cpu;			   /* nanoseconds, workers past and present included */
	guint64 own_memory, worker_memory; /* proportional set sizes, in bytes */
} Usage;

/* Start from zeroes. `cpu` never falls, even if a worker cannot be read this time. */
void usage_update(Usage *usage);

/* The bytes that this process has in memory, or 0 if unknown. It is quick to read. */
guint64 usage_resident(void);

/* The same for its workers. Pages that they share count many times. */
guint64 usage_workers_resident(void);

typedef struct {
	guint64 all;   /* of this process and its workers */
	guint64 quick; /* of the workers among them that read symbols and unwind tables */
	guint64 debug; /* and of those that read debug information */
} Footprint;

/* Proportional set sizes, for which the kernel walks the page tables. */
Footprint usage_footprint(void);
