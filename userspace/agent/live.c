#include "agent/live.h"

#include <sys/eventfd.h>

#include "base/fd.h"

static const struct timeval window_length = {10, 0};
/* A high rate on many CPUs closes a window early, rather than let it outgrow the memory budget. */
#define MAX_WINDOW_SAMPLES 100000
#define WINDOWS_IN_BUDGET 16

struct Live {
	Collector *collector;
	const CollectorConfig *config;
	gboolean is_failing;
	Budget *budget;
	Store *store;
	struct event *work, *tick;
	Profile *window;
	guint64 opened; /* monotonic */
	gint64 opened_wall;
	Meter *meter;
	guint32 metered; /* how many of the window's samples */
	WindowObserver observer;
	void *context;
};

static void update_meter(Live *live)
{
	meter_add(live->meter, live->window, live->metered);
	live->metered = profile_sample_count(live->window);
}

static guint64 now_of(const Live *live)
{
	return clocks_now(collector_clocks(live->collector));
}

static void open_window(Live *live, Profile *window, guint64 time)
{
	live->window = window;
	live->metered = 0;
	live->opened = time;
	live->opened_wall = clocks_wall(collector_clocks(live->collector), time);
}

static void close_window(Live *live, guint64 time)
{
	update_meter(live);
	if (live->observer)
		live->observer(live->context, live->window);
	profile_set_span(live->window,
			 (ProfileSpan){live->opened_wall, (gint64)(time - live->opened)});
	store_append(live->store, g_steal_pointer(&live->window));
}

static void swap_window(Live *live, guint64 time)
{
	Profile *next = profile_new(PROFILE_TIMED);

	time = MAX(time, live->opened + 1);
	collector_set_output(live->collector, next);
	close_window(live, time);
	open_window(live, next, time);
}

/* Not every host has something that asks /healthz. */
static void report_health(Live *live)
{
	const char *problem = collector_stats(live->collector)->problem;
	g_autofree char *message = problem ? g_strconcat("nothing can be sampled: ", problem, NULL)
					   : g_strdup("sampling again");

	if (live->is_failing != (problem != NULL))
		live->config->notice(live->config->context, message);
	live->is_failing = problem != NULL;
}

static void on_tick(evutil_socket_t fd G_GNUC_UNUSED, short what G_GNUC_UNUSED, void *data)
{
	Live *live = data;

	collector_charge_waits(live->collector);
	/* Readers take a stored span to mean that no sample before its end is still to come. */
	swap_window(live, collector_settled(live->collector));
	meter_age(live->meter);
	report_health(live);
}

static void on_work(evutil_socket_t fd G_GNUC_UNUSED, short what G_GNUC_UNUSED, void *data)
{
	Live *live = data;
	const Clocks *clocks = collector_clocks(live->collector);

	collector_dispatch(live->collector);

	guint64 now = clocks_now(clocks);
	gint64 step = clocks_wall(clocks, now) - live->opened_wall - (gint64)(now - live->opened);

	budget_enforce(live->budget, now);
	/* A span cannot tell of a clock step or a suspend within it. */
	if (ABS(step) > MILLISECOND)
		swap_window(live, now);
	else if (profile_sample_count(live->window) >= MAX_WINDOW_SAMPLES ||
		 profile_size(live->window) >= budget_limit(live->budget) / WINDOWS_IN_BUDGET)
		swap_window(live, collector_settled(live->collector));
}

Live *live_new(const CollectorConfig *config, GError **error)
{
	g_autoptr(Profile) window = profile_new(PROFILE_TIMED);
	Collector *collector = collector_new(config, window, error);

	if (!collector)
		return NULL;

	Live *live = g_new0(Live, 1);

	live->collector = collector;
	live->config = config;
	live->budget = budget_new(collector, config);
	live->meter = meter_new();
	open_window(live, g_steal_pointer(&window), now_of(live));
	return live;
}

void live_attach(Live *live, struct event_base *base, Store *store)
{
	live->store = store;
	budget_add_store(live->budget, store);
	live->work =
		event_new(base, collector_fd(live->collector), EV_READ | EV_PERSIST, on_work, live);
	live->tick = event_new(base, -1, EV_PERSIST, on_tick, live);
	event_add(live->work, NULL);
	event_add(live->tick, &window_length);
}

void live_free(Live *live)
{
	if (!live)
		return;
	if (live->store) {
		event_free(live->work);
		event_free(live->tick);
		collector_finish(live->collector);
		close_window(live, now_of(live));
	}
	budget_free(live->budget);
	collector_free(live->collector);
	profile_free(live->window);
	meter_free(live->meter);
	g_free(live);
}

Collector *live_collector(const Live *live)
{
	return live->collector;
}

Budget *live_budget(const Live *live)
{
	return live->budget;
}

Store *live_store(const Live *live)
{
	return live->store;
}

gint64 live_now(const Live *live)
{
	return clocks_wall(collector_clocks(live->collector), now_of(live));
}

const Profile *live_window(Live *live)
{
	collector_drain(live->collector);
	return live->window;
}

Meter *live_meter(Live *live)
{
	collector_drain(live->collector);
	update_meter(live);
	return live->meter;
}

guint64 live_copy_recent(Live *live, const Selection *selection, Profile *target)
{
	profile_copy(target, live_window(live), selection);
	profile_set_span(target,
			 (ProfileSpan){live->opened_wall, live_now(live) - live->opened_wall});
	return store_copy_queued(live->store, selection, target);
}

void live_observe(Live *live, WindowObserver observer, void *context)
{
	live->observer = observer;
	live->context = context;
}

Health live_health(Live *live)
{
	g_auto(Fd) probe = eventfd(0, EFD_CLOEXEC);

	return (Health){collector_stats(live->collector)->problem, store_stats(live->store),
			probe < 0, budget_is_exceeded(live->budget)};
}
