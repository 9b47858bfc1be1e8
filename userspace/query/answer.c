#include "query/answer.h"

#include "base/clock.h"
#include "base/units.h"
#include "query/labels.h"

/* Less than this share of the span changes no picture. */
#define MIN_MISSING_SHARE 100

static void remark_on_gaps(const HistoryCoverage *coverage, Profile *target)
{
	gint64 length = coverage->span.to - coverage->span.from,
	       missing = length - coverage->recorded;
	g_autofree char *part = duration_format(missing), *whole = duration_format(length);
	g_autofree char *comment =
		g_strdup_printf("nothing was recorded for %s of these %s", part, whole);

	if (missing >= SECOND || missing > length / MIN_MISSING_SHARE)
		profile_add_comment(target, comment);
}

gboolean history_answer(const History *history, StoreQuery query, Profile *target,
			HistoryCoverage *coverage, GError **error)
{
	if (!history_read(history, query, target, coverage, error))
		return FALSE;

	g_autofree char *blame = coverage->samples ? NULL : history_blame_matchers(history, query);

	profile_set_bound(target, BOUND_BY_TIME);
	remark_on_gaps(coverage, target);
	if (blame)
		profile_add_comment(target, blame);
	return TRUE;
}
