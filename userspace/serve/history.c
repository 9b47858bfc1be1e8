#include "serve/history.h"

#include "base/error.h"
#include "base/times.h"
#include "serve/parameters.h"

#define DEFAULT_LENGTH (SECOND * 15 * 60)

static gboolean read_range(const Exchange *exchange, const char *from, const char *to, gint64 now,
			   Range *range, GError **error)
{
	const char *start = exchange_parameter(exchange, from),
		   *end = exchange_parameter(exchange, to);
	g_autoptr(GTimeZone) zone = NULL;

	if (!parameter_zone(exchange, &zone, error) ||
	    !time_parse_range(start, end, now, zone, &range->from, &range->to, error))
		return FALSE;
	if (!end)
		range->to = now;
	if (!start)
		range->from = range->to - DEFAULT_LENGTH;
	return (range->from > 0 && range->from < range->to) ||
	       error_usage(error, "%s must be after 1970 and before %s", from, to);
}

gboolean history_init(History *history, Live *live, const Exchange *exchange, GError **error)
{
	const char *event = exchange_parameter(exchange, "event");
	gboolean compares = exchange_parameter(exchange, "base_from") ||
			    exchange_parameter(exchange, "base_to");
	gint64 now = live_now(live);

	history->matchers = parameter_matchers(exchange, error);
	if (!history->matchers ||
	    !read_range(exchange, "from", "to", now, &history->range, error) ||
	    (compares && !read_range(exchange, "base_from", "base_to", now, &history->base, error)))
		return FALSE;

	/* Matching is left to the reading thread. */
	Selection times = {.from = history->range.from, .to = history->range.to};

	history->recent = profile_new(PROFILE_TIMED);
	history->before = live_copy_recent(live, compares ? NULL : &times, history->recent);
	history->reader = store_reader_new(store_directory(live_store(live)));
	history->event = g_utf8_make_valid(event ?: profile_event(history->recent, 0)->name, -1);
	return TRUE;
}

void history_clear(History *history)
{
	matchers_free(history->matchers);
	g_free(history->event);
	profile_free(history->recent);
	store_reader_free(history->reader);
}

/* The first event is the one that formats show, and it brings its unit even with no samples. */
static void lead_with_event(const History *history, Profile *target)
{
	for (guint32 i = 0; i < profile_event_count(history->recent); i++)
		if (g_str_equal(profile_event(history->recent, i)->name, history->event))
			profile_add_event(target, profile_event(history->recent, i));
}

gboolean history_read(const History *history, Range range, MergeDrop drop, Profile *target,
		      const gint *cancel, GError **error)
{
	StoreQuery query = {{range.from, range.to, history->matchers, drop, NULL},
			    history->before,
			    .cancel = cancel};
	ProfileSpan open = profile_span(history->recent);
	StoreCoverage found;

	lead_with_event(history, target);
	if (!store_read(history->reader, &query, target, &found, error))
		return FALSE;

	g_autoptr(Merge) merge = merge_new(target, history->recent, &query.selection);
	gint64 start = found.start ?: G_MAXINT64, end = found.end;

	for (guint32 i = 0; i < profile_sample_count(history->recent); i++) {
		const Sample *sample = profile_sample(history->recent, i);

		if (merge_sample(merge, sample)) {
			start = MIN(start, sample->wall);
			end = MAX(end, sample->wall + 1);
		}
	}
	if (open.start < range.to && open.start + open.duration > range.from) {
		start = MIN(start, MAX(open.start, range.from));
		end = MAX(end, MIN(open.start + open.duration, range.to));
	}
	profile_set_span(target, end ? (ProfileSpan){start, end - start}
				     : (ProfileSpan){range.from, range.to - range.from});
	return TRUE;
}

gboolean history_scan(const History *history, MergeDrop drop, Profile *names, StoreVisit visit,
		      void *context, const gint *cancel, GError **error)
{
	StoreQuery query = {
		{history->range.from, history->range.to, history->matchers,
		 drop | MERGE_DROP_STACKS, NULL},
		history->before,
		.cancel = cancel,
	};

	lead_with_event(history, names);
	if (!store_scan(history->reader, &query, names, visit, context, NULL, error))
		return FALSE;

	g_autoptr(Merge) merge = merge_new(names, history->recent, &query.selection);
	Sample sample;

	for (guint32 i = 0; i < profile_sample_count(history->recent); i++)
		if (merge_translate(merge, profile_sample(history->recent, i), &sample))
			visit(context, &sample);
	return TRUE;
}
