#include "query/history.h"

#include "query/oom_kills.h"

#include "base/clock.h"

/* One window ends and the next begins by two readings of the clock, which differ by less. */
#define MIN_GAP (10 * MILLISECOND)

void history_clear(History *history)
{
	g_clear_pointer(&history->recent, profile_free);
	g_clear_pointer(&history->reader, store_reader_free);
}

void history_coverage_clear(HistoryCoverage *coverage)
{
	g_clear_pointer(&coverage->gaps, g_array_unref);
}

static gboolean wants(const StoreQuery *query, const Event *event)
{
	return !query->event || g_str_equal(event->name, query->event);
}

/* The first event is the one that formats show, and it brings its unit even with no samples. */
static void lead_with_event(const History *history, const StoreQuery *query, Profile *target)
{
	for (guint32 i = 0; history->recent && i < profile_event_count(history->recent); i++) {
		if (wants(query, profile_event(history->recent, i))) {
			profile_add_event(target, profile_event(history->recent, i));
			return;
		}
	}
}

/* As the store does for what is on disk. Without `visit`, samples go into `target`. */
static guint64 take_recent(const Profile *recent, const StoreQuery *query, Profile *target,
			   StoreVisit visit, void *context)
{
	g_autoptr(Merge) merge = merge_new(target, recent, &query->selection);
	ProfileSpan span = profile_span(recent);
	Range open = {MAX(span.start, query->selection.from),
		      MIN(span.start + span.duration, query->selection.to ?: G_MAXINT64)};
	gboolean is_sampled = FALSE;
	guint64 count = 0;

	for (guint32 i = 0; i < profile_event_count(recent); i++) {
		if (wants(query, profile_event(recent, i))) {
			profile_add_event(target, profile_event(recent, i));
			is_sampled = TRUE;
		}
	}
	if (is_sampled && open.from < open.to)
		g_array_append_val(query->recorded, open);
	for (guint32 i = 0; i < profile_sample_count(recent); i++) {
		const Sample *sample = profile_sample(recent, i);
		const Event *event = profile_event(recent, sample->event);
		Sample taken;

		if (!wants(query, event) || (event->is_gauge && query->skips_gauges) ||
		    !merge_translate(merge, sample, &taken))
			continue;
		count += taken.count;
		if (visit)
			visit(context, &taken);
		else
			profile_add_sample(target, &taken, profile_counters(recent, sample));
	}
	return count;
}

static int by_start(const void *a, const void *b)
{
	gint64 left = ((const Range *)a)->from, right = ((const Range *)b)->from;

	return (left > right) - (left < right);
}

static void add_gap(HistoryCoverage *coverage, gint64 from, gint64 to)
{
	if (to - from >= MIN_GAP)
		g_array_append_vals(coverage->gaps, &(Range){from, to}, 1);
}

static HistoryCoverage find_gaps(const History *history, const Selection *asked, GArray *recorded)
{
	HistoryCoverage coverage = {.gaps = g_array_new(FALSE, FALSE, sizeof(Range))};
	gint64 reached = asked->from;

	g_array_sort(recorded, by_start);
	for (guint i = 0; i < recorded->len; i++) {
		Range part = g_array_index(recorded, Range, i);

		if (reached)
			add_gap(&coverage, reached, part.from);
		if (!i)
			coverage.span.from = reached = part.from;
		if (part.from - reached >= MIN_GAP)
			reached = part.from;
		coverage.recorded += MAX(part.to - reached, 0);
		coverage.span.to = reached = MAX(reached, part.to);
	}
	if (reached && asked->to)
		add_gap(&coverage, reached, MIN(asked->to, history->now));
	return coverage;
}

static gboolean take(const History *history, StoreQuery query, Profile *target, StoreVisit visit,
		     void *context, HistoryCoverage *coverage, GError **error)
{
	g_autoptr(GArray) recorded = g_array_new(FALSE, FALSE, sizeof(Range));
	StoreCoverage found;

	query.before = history->before;
	query.cancel = history->cancel;
	query.recorded = recorded;
	lead_with_event(history, &query, target);
	if (!(visit ? store_scan(history->reader, &query, target, visit, context, &found, error)
		    : store_read(history->reader, &query, target, &found, error)))
		return FALSE;
	if (history->recent)
		found.samples += take_recent(history->recent, &query, target, visit, context);
	if (coverage) {
		*coverage = find_gaps(history, &query.selection, recorded);
		coverage->samples = found.samples;
	}
	return TRUE;
}

gboolean history_scan(const History *history, StoreQuery query, Profile *names, StoreVisit visit,
		      void *context, HistoryCoverage *coverage, GError **error)
{
	query.selection.drop |= MERGE_DROP_STACKS;
	return take(history, query, names, visit, context, coverage, error);
}

static void note_latest(void *latest, const Sample *sample)
{
	*(gint64 *)latest = MAX(*(gint64 *)latest, sample->wall);
}

/* Sets `wall` to 0 if there is none. It is nearly always just before `end`, so that is tried first.
 */
static gboolean find_snapshot(const History *history, const Selection *asked, gint64 end,
			      const char *gauge, gint64 *wall, GError **error)
{
	StoreQuery query = {.selection = {.to = asked->to, .drop = MERGE_DROP_DETAIL},
			    .event = gauge};
	const gint64 starts[] = {MAX(end, asked->from), asked->from};
	g_autoptr(Profile) names = profile_new(PROFILE_TOTALS);

	if (oom_kills_are_asked_for(asked->matchers))
		query.selection.matchers = asked->matchers;
	*wall = 0;
	for (guint i = 0; i < G_N_ELEMENTS(starts) && !*wall; i++) {
		query.selection.from = starts[i];
		query.selection = selection_for_gauges(query.selection);
		if (!history_scan(history, query, names, note_latest, wall, NULL, error))
			return FALSE;
	}
	return TRUE;
}

static gboolean add_snapshot(const History *history, StoreQuery query, const char *gauge,
			     Profile *target, HistoryCoverage *coverage, GError **error)
{
	g_autoptr(Profile) snapshot = profile_new(profile_mode(target));
	g_auto(HistoryCoverage) found = {0};
	gint64 wall;

	if (!find_snapshot(history, &query.selection, coverage->span.to, gauge, &wall, error))
		return FALSE;
	query.event = gauge;
	query.skips_gauges = FALSE;
	query.max_stacks = 0;
	query.selection.from = wall;
	query.selection.to = wall + 1;
	if (wall && !take(history, query, snapshot, NULL, NULL, &found, error))
		return FALSE;
	profile_merge(target, snapshot, NULL);
	coverage->samples += found.samples;
	return TRUE;
}

gboolean history_read(const History *history, StoreQuery query, Profile *target,
		      HistoryCoverage *coverage, GError **error)
{
	const Selection *asked = &query.selection;
	g_auto(HistoryCoverage) found = {0};

	query.skips_gauges = TRUE;
	if (!take(history, query, target, NULL, NULL, &found, error))
		return FALSE;
	for (guint32 i = 0; found.recorded && i < profile_event_count(target); i++) {
		const Event *event = profile_event(target, i);

		if (event->is_gauge &&
		    !add_snapshot(history, query, event->name, target, &found, error))
			return FALSE;
	}

	Range span =
		found.recorded ? found.span : (Range){asked->from, MAX(asked->from, asked->to)};

	profile_set_span(target, (ProfileSpan){span.from, span.to - span.from});
	if (coverage) {
		*coverage = found;
		found.gaps = NULL;
	}
	return TRUE;
}
