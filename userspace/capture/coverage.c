#include "capture/coverage.h"

#include <math.h>

#include "base/clock.h"

/* The scheduler also charges a task for part of each switch, during which no timer runs. */
#define USUAL_SHORTFALL 0.03
#define NOISE_DEVIATIONS 4

static char *format_time(guint64 time)
{
	if (time >= 100 * SECOND)
		return g_strdup_printf("%.0f s", (double)time / SECOND);
	if (time >= SECOND - MILLISECOND / 2)
		return g_strdup_printf("%.3g s", (double)time / SECOND);
	return g_strdup_printf("%.3g ms", (double)time / MILLISECOND);
}

static gboolean is_short(const Coverage *coverage)
{
	double accounted = (double)coverage->accounted, period = (double)coverage->period;
	/* Each CPU's timer has also begun a period that it has not ended. */
	double noise = NOISE_DEVIATIONS * sqrt(accounted * period) + coverage->cpus * period;

	return accounted - (double)coverage->sampled > USUAL_SHORTFALL * accounted + noise;
}

char *coverage_describe(const Coverage *coverage)
{
	if (!coverage->is_known)
		return NULL;

	g_autofree char *accounted = format_time(coverage->accounted);
	g_autofree char *period = format_time(coverage->period);

	if (!coverage->accounted && !coverage->sampled)
		return g_strdup("the target used no CPU time: `-e wall` shows where it waits");
	if (!coverage->sampled && !is_short(coverage))
		return g_strdup_printf(
			"the target used %s of CPU time, and a sample is taken every %s: raise -F, or record more of it",
			accounted, period);
	if (!coverage->accounted)
		return NULL;
	return g_strdup_printf("sampled %.1f%% of %s of CPU time",
			       100.0 * (double)coverage->sampled / (double)coverage->accounted,
			       accounted);
}

static const char *likely_cause(const Coverage *coverage, guint64 missing)
{
	if (coverage->dropped > missing / 2)
		return "smolder fell behind and its ring was full: lower -F";
	if (coverage->strayed > missing / 2)
		return "the target moved to another cgroup, and ran there before smolder could follow: start it there, or use --cgroup";
	if (coverage->was_throttled)
		return "the kernel throttled the timer: lower -F";
	if (coverage->was_interrupted)
		return "the timers could not be opened for a while";
	return "no timer could interrupt that time: it went to context switches or to code with interrupts off, or a hypervisor took the CPU away";
}

char *coverage_warn(const Coverage *coverage)
{
	if (!coverage->is_known || !is_short(coverage))
		return NULL;

	guint64 missing = coverage->accounted - coverage->sampled;
	g_autofree char *time = format_time(missing);

	return g_strdup_printf("warning: the profile lacks %s of CPU time, probably because %s",
			       time, likely_cause(coverage, missing));
}
