#include "serve/api.h"

#include <string.h>

#include "base/error.h"
#include "base/times.h"
#include "base/units.h"
#include "format/format.h"
#include "format/html.h"
#include "format/line_up.h"
#include "serve/jobs.h"
#include "serve/log_route.h"
#include "serve/parameters.h"
#include "serve/summary.h"

/* Two, so that one long query does not freeze the page. Each can take much memory. */
#define READERS 2
#define DEFAULT_STEPS 300
/* A format that lists every sample is made in memory. */
#define MAX_LISTED_MINUTES 5

struct Api {
	Live *live;
	const char *host;
	Jobs *jobs;
};

/* What a job needs to know. Each route uses some of it. */
typedef struct {
	History history;
	json_t *status;
	gint64 step;
	char *by;
	const Format *format; /* NULL for the viewer's data */
	char *file_name;
	gsize room; /* for the answer */
} Query;

static void query_free(Query *query)
{
	history_clear(&query->history);
	json_decref(query->status);
	g_free(query->by);
	g_free(query->file_name);
	g_free(query);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Query, query_free)

/* Takes over `value`. NULL gives NULL. */
static GBytes *json_to_bytes(json_t *value)
{
	char *text = value ? json_dumps(value, JSON_COMPACT) : NULL;

	json_decref(value);
	return text ? g_bytes_new_with_free_func(text, strlen(text), free, text) : NULL;
}

static json_t *json_text(const char *text)
{
	g_autofree char *valid = g_utf8_make_valid(text, -1);

	return json_string(valid);
}

static json_t *json_time(gint64 time)
{
	return time ? json_integer(time / MILLISECOND) : json_null();
}

static json_t *list_problems(Live *live)
{
	Health health = live_health(live);
	json_t *problems = json_array();

	if (health.sampling)
		json_array_append_new(problems, json_text(health.sampling));
	if (*health.store.problem)
		json_array_append_new(problems, json_text(health.store.problem));
	if (health.out_of_descriptors)
		json_array_append_new(problems, json_text("the agent can open no more files"));
	if (health.over_budget)
		json_array_append_new(problems,
				      json_text("the agent needs more than --max-memory"));
	return problems;
}

static gboolean prepare_status(Api *api, Exchange *exchange G_GNUC_UNUSED, Query *query,
			       GError **error G_GNUC_UNUSED)
{
	const Profile *window = live_window(api->live);
	g_autoptr(GDateTime) now = g_date_time_new_now_local();
	json_t *events = json_array();

	for (guint32 i = 0; i < profile_event_count(window); i++) {
		const Event *event = profile_event(window, i);

		json_array_append_new(events,
				      json_pack("{s:s, s:s, s:I}", "name", event->name, "unit",
						event->unit, "period", (json_int_t)event->period));
	}
	query->history.reader = store_reader_new(store_directory(live_store(api->live)));
	query->status =
		json_pack("{s:s, s:o, s:o, s:o, s:i, s:o, s:o}", "version", SMOLDER_VERSION, "host",
			  json_text(api->host), "now_ms", json_time(live_now(api->live)), "zone",
			  json_text(g_time_zone_get_identifier(g_date_time_get_timezone(now))),
			  "utc_offset", (int)(g_date_time_get_utc_offset(now) / G_TIME_SPAN_SECOND),
			  "events", events, "problems", list_problems(api->live));
	return TRUE;
}

static GBytes *make_status(void *data, const gint *cancel G_GNUC_UNUSED,
			   GError **error G_GNUC_UNUSED)
{
	Query *query = data;
	g_autoptr(GError) problem = NULL;
	StoreExtent extent = {0};

	if (!store_extent(query->history.reader, &extent, &problem))
		json_array_append_new(json_object_get(query->status, "problems"),
				      json_text(problem->message));
	json_object_set_new(
		query->status, "store",
		json_pack("{s:o, s:o, s:I, s:I, s:i}", "from_ms", json_time(extent.start), "to_ms",
			  json_time(extent.end), "samples", (json_int_t)extent.samples, "bytes",
			  (json_int_t)extent.bytes, "damaged_files", (int)extent.damaged_files));
	return json_to_bytes(g_steal_pointer(&query->status));
}

static gboolean prepare_labels(Api *api, Exchange *exchange, Query *query, GError **error)
{
	return history_init(&query->history, api->live, exchange, error);
}

static GBytes *make_labels(void *query, const gint *cancel, GError **error)
{
	return json_to_bytes(summary_labels(&((Query *)query)->history, cancel, error));
}

static gboolean prepare_timeline(Api *api, Exchange *exchange, Query *query, GError **error)
{
	const char *step = exchange_parameter(exchange, "step");

	if (!history_init(&query->history, api->live, exchange, error))
		return FALSE;

	gint64 length = query->history.range.to - query->history.range.from;

	query->by = g_strdup(exchange_parameter(exchange, "by"));
	query->step = ((length - 1) / (DEFAULT_STEPS * MILLISECOND) + 1) * MILLISECOND;
	if (step && !duration_parse(step, &query->step, error))
		return FALSE;
	if (!query->step || query->step % MILLISECOND ||
	    (length - 1) / query->step >= SUMMARY_MAX_STEPS)
		return error_usage(error,
				   "step must be whole milliseconds, and cut the range into at "
				   "most %d steps",
				   SUMMARY_MAX_STEPS);
	return TRUE;
}

static GBytes *make_timeline(void *data, const gint *cancel, GError **error)
{
	const Query *query = data;

	return json_to_bytes(
		summary_timeline(&query->history, query->step, query->by, cancel, error));
}

static gboolean prepare_profile(Api *api, Exchange *exchange, Query *query, GError **error)
{
	const char *name = exchange_parameter(exchange, "format") ?: "pprof";
	const History *history = &query->history;

	if (!g_str_equal(name, "viewer")) {
		query->format = format_by_name(name, error);
		if (!query->format)
			return FALSE;
		query->file_name = g_strconcat("profile", query->format->extension, NULL);
	}
	if (!history_init(&query->history, api->live, exchange, error))
		return FALSE;
	query->room = MAX(budget_query_room(live_budget(api->live)) / READERS, 1);
	if (history->base.to && (!query->format || query->format->timed))
		return error_usage(error, "the format %s cannot show a comparison", name);
	if (query->format && query->format->timed &&
	    history->range.to - history->range.from > SECOND * 60 * MAX_LISTED_MINUTES)
		return error_usage(error,
				   "the format %s takes at most %d minutes here; `smolder query` "
				   "takes more",
				   name, MAX_LISTED_MINUTES);
	return TRUE;
}

static GBytes *make_profile(void *data, const gint *cancel, GError **error)
{
	const Query *query = data;
	const History *history = &query->history;
	const Format *format = query->format;
	gboolean timed = format && format->timed;
	MergeDrop drop = format && format->labelled ? 0 : MERGE_DROP_DETAIL;
	g_autoptr(Profile) profile = profile_new(timed ? PROFILE_TIMED : PROFILE_TOTALS);
	g_autoptr(Profile) base = history->base.to ? profile_new(PROFILE_TOTALS) : NULL;

	if (!history_read(history, history->range, drop, profile, cancel, error) ||
	    (base && !history_read(history, history->base, drop, base, cancel, error)))
		return NULL;
	if (base)
		profiles_line_up(&profile, &base);
	return format ? format->write(&(Report){
				.profile = profile, .base = base, .max_bytes = query->room})
		      : html_viewer_data(profile);
}

static void serve_time(Api *api, Exchange *exchange)
{
	g_autoptr(GError) error = NULL;
	g_autoptr(GTimeZone) zone = NULL;
	const char *given = exchange_parameter(exchange, "text") ?: "now";
	gint64 time;

	if (!parameter_zone(exchange, &zone, &error) ||
	    !time_parse(given, live_now(api->live), zone, &time, &error)) {
		exchange_fail(exchange, error);
		return;
	}

	g_autofree char *text = time_format(time, zone);
	g_autoptr(GBytes) body =
		json_to_bytes(json_pack("{s:o, s:s}", "time_ms", json_time(time), "text", text));

	exchange_reply(exchange, 200, HTTP_JSON, body);
}

static const struct {
	const char *name;
	gboolean (*prepare)(Api *api, Exchange *exchange, Query *query, GError **error);
	GBytes *(*make)(void *query, const gint *cancel, GError **error);
} routes[] = {
	{"status", prepare_status, make_status},
	{"labels", prepare_labels, make_labels},
	{"timeline", prepare_timeline, make_timeline},
	{"profile", prepare_profile, make_profile},
};

static void serve_query(Api *api, gsize route, Exchange *exchange)
{
	g_autoptr(Query) query = g_new0(Query, 1);
	g_autoptr(GError) error = NULL;

	if (jobs_turn_away(api->jobs, exchange))
		return;
	if (!routes[route].prepare(api, exchange, query, &error)) {
		exchange_fail(exchange, error);
		return;
	}

	Work work = {routes[route].make, query, (GDestroyNotify)query_free,
		     query->format ? query->format->media_type : HTTP_JSON, query->file_name};

	query = NULL;
	jobs_add(api->jobs, exchange, &work);
}

gboolean api_serve(Api *api, const char *route, Exchange *exchange)
{
	if (g_str_equal(route, "log")) {
		log_route_serve(exchange, live_now(api->live));
		return TRUE;
	}
	if (g_str_equal(route, "time")) {
		serve_time(api, exchange);
		return TRUE;
	}
	for (gsize i = 0; i < G_N_ELEMENTS(routes); i++) {
		if (g_str_equal(route, routes[i].name)) {
			serve_query(api, i, exchange);
			return TRUE;
		}
	}
	return FALSE;
}

Api *api_new(struct event_base *base, Live *live, const char *host, GError **error)
{
	Jobs *jobs = jobs_new(base, live_budget(live), READERS, error);

	return jobs ? g_memdup2(&(Api){live, host, jobs}, sizeof(Api)) : NULL;
}

void api_free(Api *api)
{
	if (!api)
		return;
	jobs_free(api->jobs);
	g_free(api);
}
