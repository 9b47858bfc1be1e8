#include "format/combine.h"

#include "base/error.h"
#include "format/measure.h"
#include "format/read_limits.h"
#include "profile/rewrite.h"

static gboolean add_magnitudes(const Profile *profile, guint64 *sum)
{
	for (guint32 i = 0; i < profile_sample_count(profile); i++) {
		const Sample *sample = profile_sample(profile, i);
		const guint64 *counters = profile_counters(profile, sample);

		if (!sum_within_limit(sum, sample->weight))
			return FALSE;
		for (guint j = 0; j < profile_event(profile, sample->event)->counter_count; j++)
			if (!sum_within_limit(sum, (gint64)counters[j]))
				return FALSE;
	}
	return TRUE;
}

/* Events are merged by name, so one name must mean one unit. */
static gboolean have_same_units(const Profile *sum, const Profile *more, guint *shared)
{
	for (guint32 i = 0; i < profile_event_count(sum); i++) {
		for (guint32 j = 0; j < profile_event_count(more); j++) {
			const Event *ours = profile_event(sum, i), *theirs = profile_event(more, j);

			if (!g_str_equal(ours->name, theirs->name))
				continue;
			if (!g_str_equal(ours->unit, theirs->unit))
				return FALSE;
			++*shared;
		}
	}
	return TRUE;
}

static gboolean check_addable(const Profile *sum, const Profile *more, GError **error)
{
	g_autoptr(GArray) ours = measures_list(sum, NULL), theirs = measures_list(more, NULL);
	g_autofree char *our_types = measures_describe(ours), *types = measures_describe(theirs);
	guint shared = 0;
	guint64 magnitude = 0;

	/* A folded file's values would sit beside the others' as an event of their own. */
	if (!have_same_units(sum, more, &shared) ||
	    (!shared && profile_sample_count(sum) && profile_sample_count(more) &&
	     (ours->len == 1 || theirs->len == 1)))
		return error_failed(error, "it has %s, and the files before it %s", types,
				    our_types);
	if (profile_event_count(sum) + profile_event_count(more) - shared > MAX_SAMPLE_TYPES)
		return error_failed(error, "the files pass the limit of %u sample types",
				    MAX_SAMPLE_TYPES);
	if (!add_magnitudes(sum, &magnitude) || !add_magnitudes(more, &magnitude))
		return error_failed(error, "the values add up past the limit of %.1e",
				    (double)MAX_SUM);
	return TRUE;
}

static gint64 add_lengths(gint64 a, gint64 b)
{
	gint64 sum;

	return __builtin_add_overflow(a, b, &sum) ? G_MAXINT64 : sum;
}

static void extend_span(Profile *sum, const Profile *more)
{
	ProfileSpan ours = profile_span(sum), theirs = profile_span(more);
	ProfileSpan span = {MIN(ours.start ?: theirs.start, theirs.start ?: ours.start), 0};

	if (ours.duration > 0 && theirs.duration > 0)
		span.duration = add_lengths(ours.duration, theirs.duration);
	if (profile_bound(sum) != profile_bound(more))
		profile_set_bound(sum, BOUND_UNKNOWN);
	if (profile_mode(sum) == PROFILE_TIMED) {
		span.duration = MAX(ours.start + ours.duration, theirs.start + theirs.duration) -
				span.start;
		/* It may have gaps now, so it has no rate. */
		profile_set_bound(sum, BOUND_UNKNOWN);
	}
	profile_set_span(sum, span);
}

gboolean profile_combine(Profile **sum, const Profile *more, gboolean keeps_times, GError **error)
{
	if (!check_addable(*sum, more, error))
		return FALSE;
	if (profile_mode(*sum) == PROFILE_TIMED &&
	    (!keeps_times || profile_mode(more) != PROFILE_TIMED)) {
		Profile *totals = profile_new_like(*sum, PROFILE_TOTALS);

		profile_merge(totals, *sum, NULL);
		profile_free(*sum);
		*sum = totals;
	}
	profile_merge(*sum, more, NULL);
	extend_span(*sum, more);
	for (const char *const *comment = profile_comments(more); *comment; comment++)
		if (!g_strv_contains(profile_comments(*sum), *comment))
			profile_add_comment(*sum, *comment);
	return read_limits_check_stack(*sum, 0, error);
}
