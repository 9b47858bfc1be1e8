#include "serve/scrape.h"

#include "base/error.h"
#include "format/pprof.h"
#include "serve/jobs.h"
#include "serve/parameters.h"

#define MAX_SCRAPES 32
#define ENCODERS 2
#define DEFAULT_SECONDS 30
#define MAX_SECONDS 3600
#define MAX_HZ 10000
/* A boost's samples are held one by one, at 72 bytes each, until its window ends. */
#define MAX_BOOSTED_SAMPLES 2000000
/* How long after its window a scrape waits for the last samples, and how often it looks. */
#define MAX_DELAY (800 * MILLISECOND)
static const struct timeval recheck_time = {0, 40000};

struct Scrapes {
	struct event_base *base;
	Live *live;
	Jobs *jobs; /* of their own, so that no query of history holds them up */
	GQueue open;
	Profile *previews; /* of waits that have no waker yet; NULL unless a scrape is ending */
};

typedef struct {
	Scrapes *scrapes;
	Exchange *exchange;
	struct event *timer;
	guint64 start, end; /* monotonic */
	ProfileSpan span;
	Matchers *matchers;
	char *event;
	guint threads;
	guint64 previewed; /* when the waits that outlast it were, or 0 before its end */
	guint64 due;	   /* it is complete once the samples up to then have come */
	GHashTable *woken; /* since then, a tid to the wall time up to which its wakers are known */
	guint boost;	   /* the collector's id, or 0 */
	guint64 boosted_samples;
	Profile *snapshots; /* the last of each gauge */
	Profile *samples;   /* not yet matched: a slow expression must not hold up sampling */
} Scrape;

static void scrape_free(Scrape *scrape)
{
	matchers_free(scrape->matchers);
	g_free(scrape->event);
	g_clear_pointer(&scrape->woken, g_hash_table_unref);
	profile_free(scrape->samples);
	profile_free(scrape->snapshots);
	g_free(scrape);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Scrape, scrape_free)

static void copy_window(const Scrape *scrape, Profile *target, const Profile *source,
			const Selection *selection)
{
	g_autoptr(Merge) merge = merge_new(target, source, selection);
	Selection range = {.from = scrape->span.start,
			   .to = scrape->span.start + scrape->span.duration};

	for (guint32 i = 0; i < profile_event_count(source); i++)
		profile_add_event(target, profile_event(source, i));
	for (guint32 i = 0; i < profile_sample_count(source); i++) {
		Sample sample = *profile_sample(source, i);
		/* A wait counts with its part in the range. */
		gboolean is_within =
			sample.duration ? selection_clip(&range, &sample)
					: sample.time >= scrape->start && sample.time < scrape->end;

		if (!profile_event(source, sample.event)->is_gauge &&
		    (profile_mode(source) == PROFILE_TOTALS || is_within))
			merge_sample(merge, &sample);
	}
}

static void note_woken(Scrape *scrape, const Profile *window, const Sample *sample)
{
	if (!g_str_equal(profile_event(window, sample->event)->type, "wakeup"))
		return;

	void *tid = GUINT_TO_POINTER(sample->tid);
	const gint64 *known = g_hash_table_lookup(scrape->woken, tid);

	if (!known || *known < sample->wall)
		g_hash_table_insert(scrape->woken, tid, g_memdup2(&sample->wall, sizeof(gint64)));
}

/* A wait may have been woken since its preview, and is then in the scrape already. */
static void take_previews(Scrape *scrape, const Profile *previews)
{
	g_autoptr(Merge) merge = merge_new(scrape->samples, previews, NULL);

	for (guint32 i = 0; i < profile_sample_count(previews); i++) {
		Sample sample = *profile_sample(previews, i);
		const gint64 *woken =
			g_hash_table_lookup(scrape->woken, GUINT_TO_POINTER(sample.tid));
		Selection rest = {.from = MAX(scrape->span.start, woken ? *woken : 0),
				  .to = scrape->span.start + scrape->span.duration};

		if (sample.time == scrape->previewed && selection_clip(&rest, &sample))
			merge_sample(merge, &sample);
	}
}

static void take_window(Scrape *scrape, const Profile *window)
{
	g_autoptr(Profile) snapshots = g_steal_pointer(&scrape->snapshots);
	g_autoptr(Merge) merge = merge_new(snapshots, window, NULL);

	for (guint32 i = 0; i < profile_sample_count(window); i++) {
		const Sample *sample = profile_sample(window, i);

		if (profile_event(window, sample->event)->is_gauge)
			merge_sample(merge, sample);
		if (scrape->woken)
			note_woken(scrape, window, sample);
	}
	scrape->snapshots = profile_new(PROFILE_TIMED);
	profile_merge(scrape->snapshots, snapshots, NULL);
	copy_window(scrape, scrape->samples, window, NULL);
}

static GBytes *encode(void *data, const gint *cancel G_GNUC_UNUSED, GError **error G_GNUC_UNUSED)
{
	const Scrape *scrape = data;
	g_autoptr(Profile) profile = profile_new(PROFILE_TOTALS);
	/* Scrapers make a series of each set of labels. */
	Selection selection = {.matchers = scrape->matchers,
			       .drop = MERGE_DROP_ATTRIBUTES |
				       (scrape->threads ? 0 : MERGE_DROP_PID | MERGE_DROP_THREAD)};

	copy_window(scrape, profile, scrape->samples, &selection);
	profile_merge(profile, scrape->snapshots, &selection);
	return pprof_encode(profile, &(PprofOptions){.without_ids = !scrape->threads,
						     .event = scrape->event,
						     .span = &scrape->span});
}

static void drop_unwanted_previews(Scrapes *scrapes)
{
	for (const GList *link = scrapes->open.head; link; link = link->next)
		if (((const Scrape *)link->data)->previewed)
			return;
	collector_set_previews(live_collector(scrapes->live), NULL);
	g_clear_pointer(&scrapes->previews, profile_free);
}

static void stop(Scrape *scrape)
{
	if (scrape->boost)
		collector_end_boost(live_collector(scrape->scrapes->live), scrape->boost);
	g_queue_remove(&scrape->scrapes->open, scrape);
	drop_unwanted_previews(scrape->scrapes);
	event_free(scrape->timer);
}

static void discard(void *scrape)
{
	stop(scrape);
	scrape_free(scrape);
}

/* Those with a boost have a limit of their own. NULL if the others fit. */
static Scrape *largest_if_too_large(const Scrapes *scrapes)
{
	Scrape *largest = NULL;
	gsize sum = 0;

	for (const GList *link = scrapes->open.head; link; link = link->next) {
		Scrape *scrape = link->data;

		if (scrape->boost)
			continue;
		sum += profile_size(scrape->samples);
		if (!largest || profile_size(scrape->samples) > profile_size(largest->samples))
			largest = scrape;
	}
	return sum > budget_limit(live_budget(scrapes->live)) ? largest : NULL;
}

static void on_window(void *data, const Profile *window)
{
	const Scrapes *scrapes = data;

	for (const GList *link = scrapes->open.head; link; link = link->next) {
		Scrape *scrape = link->data;

		if (!scrape->boost)
			take_window(scrape, window);
	}
	for (Scrape *scrape; (scrape = largest_if_too_large(scrapes));) {
		exchange_say(scrape->exchange, 503,
			     "the profiles being taken hold more than --max-memory; ask for fewer "
			     "seconds, or read the range from /api/v1/profile");
		discard(scrape);
	}
}

static void ask_for_open_waits(Scrape *scrape)
{
	Scrapes *scrapes = scrape->scrapes;
	Collector *collector = live_collector(scrapes->live);

	if (!scrapes->previews) {
		scrapes->previews = profile_new(PROFILE_TIMED);
		collector_set_previews(collector, scrapes->previews);
	}
	collector_charge_waits(collector);
	scrape->woken = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	scrape->previewed = collector_preview_waits(collector);
	scrape->due = clocks_now(collector_clocks(collector));
}

static void on_timer(evutil_socket_t fd G_GNUC_UNUSED, short what G_GNUC_UNUSED, void *data)
{
	Scrape *scrape = data;
	Collector *collector = live_collector(scrape->scrapes->live);

	if (!scrape->boost && !scrape->previewed &&
	    clocks_now(collector_clocks(collector)) >= scrape->end)
		ask_for_open_waits(scrape);

	const Profile *window = live_window(scrape->scrapes->live);

	if (collector_settled(collector) < scrape->due &&
	    clocks_now(collector_clocks(collector)) < scrape->end + MAX_DELAY) {
		evtimer_add(scrape->timer, &recheck_time);
		return;
	}
	if (!scrape->boost)
		take_window(scrape, window);
	if (scrape->previewed)
		take_previews(scrape, scrape->scrapes->previews);
	stop(scrape);

	g_autoptr(GPtrArray) headers = g_ptr_array_new();

	g_ptr_array_add(headers, "Content-Disposition");
	g_ptr_array_add(headers, "attachment; filename=\"profile\"");
	jobs_add(scrape->scrapes->jobs, scrape->exchange,
		 &(Work){encode, scrape, (GDestroyNotify)scrape_free, "application/octet-stream",
			 headers, NULL});
}

static gboolean read_seconds(const Exchange *exchange, guint *seconds, GError **error)
{
	const char *text = exchange_parameter(exchange, "seconds");

	/* As in Go, anything but a positive whole number means the default. */
	*seconds = DEFAULT_SECONDS;
	return !text || !g_ascii_string_to_unsigned(text, 10, 1, G_MAXINT64, NULL, NULL) ||
	       parameter_number(exchange, "seconds", 1, MAX_SECONDS, seconds, error);
}

static gboolean start_boost(Scrape *scrape, guint hz, guint seconds, GError **error)
{
	guint64 cpus = sysconf(_SC_NPROCESSORS_ONLN), promised = 0;

	for (const GList *link = scrape->scrapes->open.head; link; link = link->next)
		promised += ((const Scrape *)link->data)->boosted_samples;
	scrape->boosted_samples = cpus * hz * seconds;
	if (promised + scrape->boosted_samples > MAX_BOOSTED_SAMPLES)
		return error_usage(error,
				   "%u Hz for %u s on %u CPUs is too much: all requests with hz "
				   "may take %d samples together, and %u are left",
				   hz, seconds, (guint)cpus, MAX_BOOSTED_SAMPLES,
				   (guint)(MAX_BOOSTED_SAMPLES - promised));
	scrape->boost =
		collector_boost(live_collector(scrape->scrapes->live), hz, scrape->samples, error);
	return scrape->boost != 0;
}

static gboolean start(Scrapes *scrapes, Exchange *exchange, GError **error)
{
	g_autoptr(Scrape) scrape = g_new0(Scrape, 1);
	const Clocks *clocks = collector_clocks(live_collector(scrapes->live));
	guint seconds, hz = 0;

	scrape->scrapes = scrapes;
	scrape->exchange = exchange;
	scrape->event = g_strdup(exchange_parameter(exchange, "event"));
	scrape->matchers = parameter_matchers(exchange, error);
	if (!scrape->matchers || !read_seconds(exchange, &seconds, error) ||
	    !parameter_number(exchange, "hz", 1, MAX_HZ, &hz, error) ||
	    !parameter_number(exchange, "threads", 0, 1, &scrape->threads, error))
		return FALSE;
	scrape->samples = profile_new(hz ? PROFILE_TIMED : PROFILE_TOTALS);
	scrape->snapshots = profile_new(PROFILE_TIMED);
	if (hz && !start_boost(scrape, hz, seconds, error))
		return FALSE;
	scrape->start = clocks_now(clocks);
	scrape->due = scrape->end = scrape->start + seconds * SECOND;
	scrape->span = (ProfileSpan){clocks_wall(clocks, scrape->start), seconds * SECOND};
	scrape->timer = evtimer_new(scrapes->base, on_timer, scrape);
	evtimer_add(scrape->timer, &((struct timeval){seconds, 0}));
	exchange_defer(exchange, discard, scrape);
	g_queue_push_tail(&scrapes->open, g_steal_pointer(&scrape));
	return TRUE;
}

void scrapes_serve(Scrapes *scrapes, Exchange *exchange)
{
	g_autoptr(GError) error = NULL;

	if (scrapes->open.length >= MAX_SCRAPES)
		exchange_say(exchange, 503, "%d profiles are being taken already", MAX_SCRAPES);
	else if (!jobs_turn_away(scrapes->jobs, exchange) && !start(scrapes, exchange, &error))
		exchange_say(exchange, error->code == ERROR_USAGE ? 400 : 503, "%s",
			     error->message);
}

gsize scrapes_boosted_bytes(const Scrapes *scrapes)
{
	gsize sum = 0;

	for (const GList *link = scrapes->open.head; link; link = link->next) {
		const Scrape *scrape = link->data;

		sum += scrape->boost ? profile_size(scrape->samples) : 0;
	}
	return sum;
}

Scrapes *scrapes_new(struct event_base *base, Live *live, GError **error)
{
	Jobs *jobs = jobs_new(base, live_budget(live), ENCODERS, error);

	if (!jobs)
		return NULL;

	Scrapes *scrapes = g_new(Scrapes, 1);

	*scrapes = (Scrapes){base, live, jobs, G_QUEUE_INIT, NULL};
	live_observe(live, on_window, scrapes);
	return scrapes;
}

void scrapes_free(Scrapes *scrapes)
{
	if (!scrapes)
		return;
	live_observe(scrapes->live, NULL, NULL);
	jobs_free(scrapes->jobs);
	g_free(scrapes);
}
