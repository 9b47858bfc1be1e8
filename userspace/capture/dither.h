/*
 * Keeps a timer from falling into step with a periodic program. Each CPU's timer runs a little fast
 * or slow, by a random amount that is drawn again at random times. Whether it is fast or slow
 * follows from what its samples' weights owe, so each sample can weigh the nominal period.
 */
#pragma once

#include <glib.h>

/* A random time until the timers should be looked at again. */
guint64 dither_pause(guint64 nominal);

/* The shortest that dither_period() gives. */
guint64 dither_shortest(guint64 nominal);
guint64 dither_period(guint64 nominal, gint64 owed);

/* Whether a timer has ticked often enough to bear losing part of a period, as any change does. */
gboolean dither_is_due(guint64 nominal, guint64 ticks);
