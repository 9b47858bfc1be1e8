#include "capture/dither.h"

#include "base/clock.h"

#define LEAST_TICKS 48
#define LEAST_PAUSE (50 * MILLISECOND)
/*
 * The periods by which a timer drifts between two changes. About one takes its ticks through every
 * phase of a program that is in step with the nominal period, and makes up for what a change loses.
 */
#define LEAST_DRIFT 0.75
#define MOST_DRIFT 2.0

static guint64 ticks_between_changes(guint64 nominal)
{
	return MAX(LEAST_TICKS, LEAST_PAUSE / nominal);
}

static guint64 offset_for(guint64 nominal, double drift)
{
	return (guint64)((double)nominal * drift / (double)ticks_between_changes(nominal));
}

guint64 dither_pause(guint64 nominal)
{
	return (guint64)((double)(ticks_between_changes(nominal) * nominal) *
			 g_random_double_range(0.5, 1.5));
}

guint64 dither_shortest(guint64 nominal)
{
	return nominal - offset_for(nominal, MOST_DRIFT);
}

guint64 dither_period(guint64 nominal, gint64 owed)
{
	guint64 offset = offset_for(nominal, g_random_double_range(LEAST_DRIFT, MOST_DRIFT));

	return owed >= 0 ? nominal - offset : nominal + offset;
}

gboolean dither_is_due(guint64 nominal, guint64 ticks)
{
	return ticks >= ticks_between_changes(nominal);
}
