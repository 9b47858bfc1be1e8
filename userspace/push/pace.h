/*
 * How long a destination waits, in nanoseconds. Every wait is drawn at random, so that the agents
 * of a fleet, which start, close windows and see an outage end together, do not send together.
 */
#pragma once

#include <glib.h>

typedef struct {
	double phase;	/* this agent's place within a window, from 0 to 1 */
	guint failures; /* in a row */
} Pace;

Pace pace_new(void);

/* Before a backlog that was found at the start. */
gint64 pace_start(void);

/* Before a window that has just closed. */
gint64 pace_fresh(const Pace *pace, gint64 window_duration);

/* Between the windows of a backlog, when the last request took this long. */
gint64 pace_backlog(gint64 took);

/* After a failure, which this counts. `retry_after` is what the server asked for, or 0. */
gint64 pace_retry(Pace *pace, gint64 retry_after);
