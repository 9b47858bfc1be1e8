/* What to sample on, as the user spelled it. */
#pragma once

#include <glib.h>

typedef struct {
	char **events; /* NULL for cpu-clock */
	char **read;   /* counters to read with each sample, or NULL */
	guint hz;
	guint64 period;		/* in place of `hz`, if not 0 */
	char **runtimes;	/* the language runtimes to walk, or NULL for all */
	gboolean show_plumbing; /* keep the frames of a language runtime's own machinery */
} Sampling;
