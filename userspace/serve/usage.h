/* What the agent and its worker processes cost. */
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
