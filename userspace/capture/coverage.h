/* The check that a profile adds up: the CPU time that samples stand for, beside the kernel's sum.
 */
#pragma once

#include <glib.h>

/* Times are in nanoseconds, since sampling began. */
typedef struct {
	gboolean
		is_known; /* CPU time is sampled, and the kernel keeps an account of the target's */
	guint64 accounted, sampled;
	guint64 period;
	guint cpus;
	/* What may explain a shortfall: */
	guint64 dropped; /* the time of samples that did not fit the ring */
	guint64 strayed; /* the time outside the events' cgroup */
	gboolean was_throttled, was_interrupted;
} Coverage;

/* A new text such as "sampled 99.2% of 2.67 s of CPU time", or NULL if there is nothing to tell. */
char *coverage_describe(const Coverage *coverage);
/* A new warning with the likely cause, or NULL if any shortfall is within sampling noise. */
char *coverage_warn(const Coverage *coverage);
