#include "push/pace.h"

#include "base/clock.h"

#define LONGEST_START (5 * SECOND)
#define LONGEST_PHASE (9 * SECOND)
/* A fleet that retries this often still sends less than it does when all is well. */
#define LONGEST_BACKOFF (60 * SECOND)

static gint64 between(gint64 low, gint64 high)
{
	return low + (gint64)(g_random_double() * (double)(high - low));
}

Pace pace_new(void)
{
	return (Pace){.phase = g_random_double()};
}

gint64 pace_start(void)
{
	return between(0, LONGEST_START);
}

gint64 pace_fresh(const Pace *pace, gint64 window_duration)
{
	return (gint64)(pace->phase * (double)CLAMP(window_duration / 10 * 9, 0, LONGEST_PHASE));
}

/* A receiver that slows down under a fleet's backlog gets less of it. */
gint64 pace_backlog(gint64 took)
{
	gint64 pause = CLAMP(4 * took, 100 * MILLISECOND, 2 * SECOND);

	return between(pause / 2, pause + pause / 2);
}

gint64 pace_retry(Pace *pace, gint64 retry_after)
{
	gint64 backoff = MIN(SECOND << MIN(pace->failures, 10), LONGEST_BACKOFF);

	pace->failures++;
	backoff = between(backoff / 2, backoff);
	retry_after = between(retry_after, retry_after + retry_after / 2);
	return MAX(backoff, retry_after);
}
