/* The flags that say what to sample on, which mean the same under `record` and `agent`. */
#pragma once

#include "collector/collector.h"

/* What the option parser fills in. Start from zeroes. */
typedef struct {
	char *hz, *period;
	char **events, **read;
	char **runtimes;
	gboolean show_plumbing;
} SamplingOptions;

/* A new list of entries for -F, -c, -e and the like, which point into `options`. */
GOptionEntry *sampling_options_entries(SamplingOptions *options);
void sampling_options_clear(SamplingOptions *options);

/* Checks the values. `sampling` borrows from `options`. */
gboolean sampling_options_resolve(SamplingOptions *options, guint default_hz, Sampling *sampling,
				  GError **error);
