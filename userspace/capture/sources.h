/* Turns the events that were asked for into sources, and sizes the maps for them. */
#pragma once

#include "capture/capture.h"
#include "capture/source.h"

/* The last ids are kept for these. */
#define MAX_BOOSTS 4

/* Start from zeroes. */
typedef struct {
	Source *each[MAX_SOURCES]; /* by id */
	guint count;		   /* not counting boosts */
	gboolean is_too_fast;	   /* a rate was lowered to the kernel's limit */
} SourceSet;

/* Opens nothing. The caller frees each source, after a failure too. */
gboolean sources_choose(SourceSet *sources, const CaptureConfig *wanted, GError **error);
MapSizes sources_map_sizes(const SourceSet *sources, const CaptureConfig *config);

/* Samples a second on one CPU. The kernel lowers it by itself when interrupts take too long. */
guint sources_rate_limit(void);
