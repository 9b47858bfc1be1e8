/*
 * Opens a hardware event at the highest precise level that works. That differs from one event to
 * the next, and the PMU's advertised maximum does not tell, so each event is tried.
 */
#pragma once

#include <glib.h>
#include <linux/perf_event.h>

typedef struct {
	/* Opens an event on this thread and closes it again. Returns an errno. */
	int (*try_open)(void *context, const struct perf_event_attr *attr);
	/* Opens it on the target, and attaches the program. */
	gboolean (*start)(void *context, const struct perf_event_attr *attr, GError **error);
	void *context;
} PrecisionKernel;

/* The real kernel's `try_open`. */
int precision_try_open(void *context, const struct perf_event_attr *attr);

/*
 * Starts the event at the level that `attr` has, or if that is 0 at the best, and leaves there the
 * one that was used. `name` is for messages.
 */
gboolean precision_start(const PrecisionKernel *kernel, struct perf_event_attr *attr,
			 const char *name, GError **error);

/* Whether the event exists at all. */
gboolean precision_check(const PrecisionKernel *kernel, const struct perf_event_attr *attr,
			 const char *name, GError **error);
