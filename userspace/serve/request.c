#include "serve/request.h"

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

static char *text_parameter(const Exchange *exchange, const char *name)
{
	const char *text = exchange_parameter(exchange, name);

	return text ? g_utf8_make_valid(text, -1) : NULL;
}

gboolean history_request_init(HistoryRequest *request, Live *live, const Exchange *exchange,
			      GError **error)
{
	g_auto(GStrv) matchers = exchange_parameters(exchange, "match");
	gboolean compares = exchange_parameter(exchange, "base_from") ||
			    exchange_parameter(exchange, "base_to");
	History *history = &request->history;
	gint64 now = live_now(live);
	Range range;

	request->matchers = matchers_parse(matchers, error);
	if (!request->matchers || !read_range(exchange, "from", "to", now, &range, error) ||
	    (compares && !read_range(exchange, "base_from", "base_to", now, &request->base, error)))
		return FALSE;
	request->event = text_parameter(exchange, "event");
	request->by = text_parameter(exchange, "by");
	request->keep = text_parameter(exchange, "keep");
	request->query = (StoreQuery){
		.selection = {.from = range.from, .to = range.to, .matchers = request->matchers},
		.event = request->event,
	};

	/* Matching is left to the reading thread. */
	Selection times = selection_for_gauges((Selection){.from = range.from, .to = range.to});

	history->now = now;
	history->recent = profile_new(PROFILE_TIMED);
	history->before = live_copy_recent(live, compares ? NULL : &times, history->recent);
	history->reader = store_reader_new(store_directory(live_store(live)));
	return TRUE;
}

void history_request_clear(HistoryRequest *request)
{
	history_clear(&request->history);
	matchers_free(request->matchers);
	g_free(request->event);
	g_free(request->by);
	g_free(request->keep);
}
