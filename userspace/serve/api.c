#include "serve/api.h"

#include <string.h>

#include "base/error.h"
#include "base/times.h"
#include "base/units.h"
#include "format/diff.h"
#include "format/format.h"
#include "format/html.h"
#include "format/line_up.h"
#include "format/stack_filter.h"
#include "query/answer.h"
#include "query/labels.h"
#include "query/oom_kills.h"
#include "query/timeline.h"
#include "serve/jobs.h"
#include "serve/log_route.h"
#include "serve/parameters.h"
#include "serve/request.h"

/* Two, so that one long query does not freeze the page. Each can take much memory. */
#define READERS 2
#define DEFAULT_STEPS 300
/* A format that lists every sample is made in memory. */
#define MAX_LISTED_MINUTES 5
#define MAX_GAPS_IN_HEADER 100

struct Api {
	Live *live;
	const char *host;
	Jobs *jobs;
	gint64 started;
};

/* What a job needs to know. Each route uses some of it. */
typedef struct {
	HistoryRequest request;
	json_t *status;
	GPtrArray *headers;
	const Format *format; /* NULL for the viewer's data */
	StackFilter *filter;
	Normalize normalize;
	gsize room;	    /* for the answer */
	Handover *handover; /* or NULL */
} Query;

static void query_free(Query *query)
{
	history_request_clear(&query->request);
	g_ptr_array_unref(query->headers);
	json_decref(query->status);
	stack_filter_free(query->filter);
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

static json_t *list_events(const Profile *profile)
{
	json_t *events = json_array();

	for (guint32 i = 0; i < profile_event_count(profile); i++) {
		const Event *event = profile_event(profile, i);

		json_array_append_new(events,
				      json_pack("{s:s, s:s, s:I, s:b}", "name", event->name, "unit",
						event->unit, "period", (json_int_t)event->period,
						"gauge", event->is_gauge));
	}
	return events;
}

static gboolean prepare_status(Api *api, Exchange *exchange G_GNUC_UNUSED, Query *query,
			       GError **error G_GNUC_UNUSED)
{
	const Profile *window = live_window(api->live);
	g_autoptr(GDateTime) now = g_date_time_new_now_local();
	History *history = &query->request.history;

	history->reader = store_reader_new(store_directory(live_store(api->live)));
	history->recent = profile_new(PROFILE_TIMED);
	for (guint32 i = 0; i < profile_event_count(window); i++)
		profile_add_event(history->recent, profile_event(window, i));
	query->status =
		json_pack("{s:s, s:o, s:o, s:o, s:o, s:i, s:o, s:o}", "version", SMOLDER_VERSION,
			  "host", json_text(api->host), "now_ms", json_time(live_now(api->live)),
			  "started_ms", json_time(api->started), "zone",
			  json_text(g_time_zone_get_identifier(g_date_time_get_timezone(now))),
			  "utc_offset", (int)(g_date_time_get_utc_offset(now) / G_TIME_SPAN_SECOND),
			  "events", list_events(window), "problems", list_problems(api->live));
	return TRUE;
}

static GBytes *make_status(void *data, const gint *cancel G_GNUC_UNUSED,
			   GError **error G_GNUC_UNUSED)
{
	Query *query = data;
	const History *history = &query->request.history;
	g_autoptr(GError) problem = NULL;
	StoreExtent extent = {0};

	if (!store_survey(history->reader, &extent, history->recent, &problem))
		json_array_append_new(json_object_get(query->status, "problems"),
				      json_text(problem->message));
	json_object_set_new(
		query->status, "store",
		json_pack("{s:o, s:o, s:I, s:I, s:i, s:o}", "from_ms", json_time(extent.start),
			  "to_ms", json_time(extent.end), "samples", (json_int_t)extent.samples,
			  "bytes", (json_int_t)extent.bytes, "damaged_files",
			  (int)extent.damaged_files, "events", list_events(history->recent)));
	return json_to_bytes(g_steal_pointer(&query->status));
}

static gboolean prepare_labels(Api *api, Exchange *exchange, Query *query, GError **error)
{
	return history_request_init(&query->request, api->live, exchange, error);
}

static GBytes *make_labels(void *query, const gint *cancel, GError **error)
{
	HistoryRequest *request = &((Query *)query)->request;

	request->history.cancel = cancel;
	return json_to_bytes(history_labels(&request->history, request->query, error));
}

static GBytes *make_oom_kills(void *query, const gint *cancel, GError **error)
{
	HistoryRequest *request = &((Query *)query)->request;

	request->history.cancel = cancel;
	return json_to_bytes(history_oom_kills(&request->history, request->query, error));
}

static gboolean prepare_timeline(Api *api, Exchange *exchange, Query *query, GError **error)
{
	const char *step = exchange_parameter(exchange, "step");
	HistoryRequest *request = &query->request;
	StoreQuery *asked = &request->query;

	if (!history_request_init(request, api->live, exchange, error))
		return FALSE;

	gint64 length = asked->selection.to - asked->selection.from;

	asked->selection.keep = request->by;
	asked->event = asked->event ?: profile_event(request->history.recent, 0)->name;
	asked->step = ((length - 1) / (DEFAULT_STEPS * MILLISECOND) + 1) * MILLISECOND;
	if (step && !duration_parse(step, &asked->step, error))
		return FALSE;
	if (!asked->step || asked->step % MILLISECOND ||
	    (length - 1) / asked->step >= TIMELINE_MAX_STEPS)
		return error_usage(error,
				   "step must be whole milliseconds, and cut the range into at "
				   "most %d steps",
				   TIMELINE_MAX_STEPS);
	return TRUE;
}

static GBytes *make_timeline(void *query, const gint *cancel, GError **error)
{
	HistoryRequest *request = &((Query *)query)->request;

	request->history.cancel = cancel;
	return json_to_bytes(history_timeline(&request->history, request->query, error));
}

/* Takes over the name and the value. */
static void add_header(Query *query, char *name, char *value)
{
	g_ptr_array_add(query->headers, name);
	g_ptr_array_add(query->headers, value);
}

static gboolean read_selection(const Exchange *exchange, Query *query, GError **error)
{
	g_auto(GStrv) focus = exchange_parameters(exchange, "focus");
	g_auto(GStrv) ignore = exchange_parameters(exchange, "ignore");
	g_auto(GStrv) hide = exchange_parameters(exchange, "hide");
	const char *normalize = exchange_parameter(exchange, "normalize");
	HistoryRequest *request = &query->request;
	Selection *selection = &request->query.selection;

	query->filter =
		stack_filter_new(&(StackFilterText){focus, ignore, hide, request->by}, error);
	if (!query->filter || (normalize && !normalize_parse(normalize, &query->normalize, error)))
		return FALSE;
	selection->keep = stack_filter_label(query->filter) ?: request->keep;
	if (request->keep || !query->format || !query->format->labelled)
		selection->drop = MERGE_DROP_DETAIL;
	if ((!query->format || query->format->is_picture) && !*focus && !*ignore &&
	    !request->base.to)
		request->query.max_stacks = PICTURE_MAX_STACKS;
	return TRUE;
}

static gboolean prepare_profile(Api *api, Exchange *exchange, Query *query, GError **error)
{
	const char *name = exchange_parameter(exchange, "format") ?: "pprof";
	HistoryRequest *request = &query->request;
	Selection *selection = &request->query.selection;

	if (!g_str_equal(name, "viewer")) {
		query->format = format_by_name(name, error);
		if (!query->format)
			return FALSE;
		add_header(query, g_strdup("Content-Disposition"),
			   g_strdup_printf("attachment; filename=\"profile%s\"",
					   query->format->extension));
	}
	if (!history_request_init(request, api->live, exchange, error) ||
	    !read_selection(exchange, query, error))
		return FALSE;
	query->room = MAX(budget_query_room(live_budget(api->live)) / READERS, 1);
	if (request->base.to && query->format && query->format->timed)
		return error_usage(error, "the format %s cannot show a comparison", name);
	if (query->format && query->format->timed &&
	    selection->to - selection->from > SECOND * 60 * MAX_LISTED_MINUTES)
		return error_usage(error,
				   "the format %s takes at most %d minutes here; `smolder query` "
				   "takes more",
				   name, MAX_LISTED_MINUTES);
	return TRUE;
}

/* In headers, so that every format has it. */
static void describe_coverage(Query *query, const char *prefix, const HistoryCoverage *found)
{
	GString *gaps = g_string_new(NULL);

	for (guint i = 0; i < MIN(found->gaps->len, MAX_GAPS_IN_HEADER); i++) {
		const Range *gap = &g_array_index(found->gaps, Range, i);

		g_string_append_printf(gaps, "%s%" G_GINT64_FORMAT "-%" G_GINT64_FORMAT,
				       i ? "," : "", (gint64)(gap->from / MILLISECOND),
				       (gint64)(gap->to / MILLISECOND));
	}
	add_header(query, g_strconcat(prefix, "Gaps", NULL), g_string_free(gaps, FALSE));
	add_header(query, g_strconcat(prefix, "Recorded-Ms", NULL),
		   g_strdup_printf("%" G_GINT64_FORMAT, (gint64)(found->recorded / MILLISECOND)));
}

static ProfileMode profile_mode_for(const Query *query)
{
	const Selection *range = &query->request.query.selection;

	if (query->format && !query->format->has_tracks)
		return query->format->timed ? PROFILE_TIMED : PROFILE_TOTALS;
	return !query->request.base.to && range->to - range->from <= HTML_MAX_TIMED_RANGE
		       ? PROFILE_TIMED_WHILE_FEW
		       : PROFILE_TOTALS;
}

/* The viewer's tracks show running and waiting, whichever event it is to show below them. */
static gboolean read_for_tracks(const History *history, StoreQuery asked, Profile *profile,
				GError **error)
{
	const char *const events[] = {EVENT_CPU_CLOCK, "off-cpu"}, *shown = asked.event;

	for (gsize i = 0; shown && i < G_N_ELEMENTS(events); i++) {
		asked.event = events[i];
		if (!g_str_equal(shown, events[i]) &&
		    !history_read(history, asked, profile, NULL, error))
			return FALSE;
	}
	return TRUE;
}

static Profile *read_profile(Query *query, gboolean is_base, GError **error)
{
	const HistoryRequest *request = &query->request;
	ProfileMode mode = profile_mode_for(query);
	g_autoptr(Profile) profile = profile_new(mode);
	g_auto(HistoryCoverage) found = {0};
	StoreQuery asked = request->query;

	if (mode == PROFILE_TIMED_WHILE_FEW)
		asked.selection.drop = 0;
	if (mode == PROFILE_TIMED_WHILE_FEW && !query->format &&
	    !read_for_tracks(&request->history, asked, profile, error))
		return NULL;
	if (is_base) {
		asked.selection.from = request->base.from;
		asked.selection.to = request->base.to;
	}
	if (!history_answer(&request->history, asked, profile, &found, error) ||
	    !stack_filter_apply(query->filter, &profile, error))
		return NULL;
	/* Rates are compared, and a gap must not look like a drop. */
	if (request->base.to && found.recorded)
		profile_set_span(profile, (ProfileSpan){found.span.from, found.recorded});
	describe_coverage(query, is_base ? "Smolder-Base-" : "Smolder-", &found);
	return g_steal_pointer(&profile);
}

static GBytes *make_profile(void *data, const gint *cancel, GError **error)
{
	Query *query = data;
	gboolean compares = query->request.base.to != 0;

	query->request.history.cancel = cancel;

	g_autoptr(Profile) profile = read_profile(query, FALSE, error);
	g_autoptr(Profile) base = profile && compares ? read_profile(query, TRUE, error) : NULL;

	if (!profile || (compares && !base))
		return NULL;
	if (base)
		profiles_line_up(&profile, &base);
	/* The client may be slow. */
	history_clear(&query->request.history);

	Report report = {.profile = profile,
			 .base = base,
			 .max_bytes = query->room,
			 .by = stack_filter_by(query->filter),
			 .normalize = query->normalize,
			 .drain = query->handover ? handover_give : NULL,
			 .drain_context = query->handover};
	g_autoptr(GBytes) body =
		query->format ? query->format->write(&report) : html_viewer_data(&report);

	return body && report_fits(&report, g_bytes_get_size(body)) ? g_steal_pointer(&body) : NULL;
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
	{"oom-kills", prepare_labels, make_oom_kills},
	{"timeline", prepare_timeline, make_timeline},
	{"profile", prepare_profile, make_profile},
};

static void serve_query(Api *api, gsize route, Exchange *exchange)
{
	g_autoptr(Query) query = g_new0(Query, 1);
	g_autoptr(GError) error = NULL;

	query->headers = g_ptr_array_new_with_free_func(g_free);
	if (jobs_turn_away(api->jobs, exchange))
		return;
	if (!routes[route].prepare(api, exchange, query, &error)) {
		exchange_fail(exchange, error);
		return;
	}

	Work work = {routes[route].make,
		     query,
		     (GDestroyNotify)query_free,
		     query->format ? query->format->media_type : HTTP_JSON,
		     query->headers,
		     &query->handover};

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

	return jobs ? g_memdup2(&(Api){live, host, jobs, live_now(live)}, sizeof(Api)) : NULL;
}

void api_free(Api *api)
{
	if (!api)
		return;
	jobs_free(api->jobs);
	g_free(api);
}
