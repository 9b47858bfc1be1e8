/* When the collector wakes, and what it does then. */
#include "collector/collector.h"

#include <errno.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/timerfd.h>

#include "base/error.h"
#include "base/fd.h"
#include "base/resources.h"
#include "collector/go_heaps.h"
#include "collector/heap_finder.h"
#include "collector/heap_probes.h"
#include "collector/jit_frames.h"
#include "collector/stats.h"
#include "collector/tracker.h"

/*
 * One process makes about ten reports within a few milliseconds, and waking costs more than reading
 * them. So while they keep coming they are read on a timer that slows down. A sample that cannot
 * wait, such as the first of a new program, wakes the collector by itself.
 */
#define FIRST_BUSY_TICK (2 * MILLISECOND)
#define LAST_BUSY_TICK (32 * MILLISECOND)
/* A sample is stamped a little before it reaches the ring. */
#define RING_MARGIN (5 * MILLISECOND)

enum {
	WOKEN_BY_REPORT = 1,
	WOKEN_BY_WORKER = 2,
	WOKEN_BY_TIMER = 4,
	WOKEN_BY_CLOCK = 8,
	WOKEN_BY_JIT = 16,
	WOKEN_BY_SAMPLE = 32,
	WOKEN_BY_CGROUP = 64,
	WOKEN_BY_PARKED = 128,
};

struct Collector {
	Fd epoll, timer;
	Fd reports; /* an epoll of the rings of process events, muted while `busy_tick` is set */
	gint64 busy_tick;
	guint64 ticked;
	guint follow_ups; /* that are left until the next tick */
	Services services;
	Emitter *emitter;
	Queue *queue;
	guint64 drained, tidied;
	gboolean is_stopped;
	StatsSheet sheet;
};

static gboolean watch(const Collector *collector, int fd, guint64 token)
{
	return !epoll_ctl(collector->epoll, EPOLL_CTL_ADD, fd,
			  &(struct epoll_event){EPOLLIN, {.u64 = token}});
}

static gboolean is_tick_due(const Collector *collector, guint64 now)
{
	return now - collector->ticked >= (guint64)collector->services.policy.tick * 3 / 4;
}

static struct timespec timespec_of(gint64 length)
{
	return (struct timespec){length / SECOND, length % SECOND};
}

static void set_busy_tick(Collector *collector, gint64 tick)
{
	guint64 now = clocks_now(collector->services.clocks);
	/* Going back to the usual tick does not put the next one off. */
	gint64 passed = tick || is_tick_due(collector, now) ? 0 : (gint64)(now - collector->ticked);
	gint64 length = tick ?: collector->services.policy.tick;
	struct itimerspec timer = {timespec_of(length), timespec_of(length - passed)};
	struct epoll_event once = {EPOLLIN | EPOLLONESHOT, {.u64 = WOKEN_BY_REPORT}};

	collector->busy_tick = tick;
	timerfd_settime(collector->timer, 0, &timer, NULL);
	if (!tick)
		epoll_ctl(collector->epoll, EPOLL_CTL_MOD, collector->reports, &once);
}

/* Takes the rings' wake-ups, and says whether there were any. */
static gboolean take_wakeups(const Collector *collector)
{
	struct epoll_event events[64];

	return epoll_wait(collector->reports, events, G_N_ELEMENTS(events), 0) > 0;
}

static gboolean make_services(Collector *collector, GError **error)
{
	Services *services = &collector->services;
	const CollectorConfig *config = services->config;
	const Policy *policy = &services->policy;
	CaptureConfig capture = {
		.target = &config->target,
		.sampling = &config->sampling,
		.continuous = policy->bounds_rates,
		.budget = policy->memory.total,
		.ring_epoll = collector->epoll,
		.events_epoll = collector->reports,
		.token = WOKEN_BY_SAMPLE,
		.notice = config->notice,
		.notice_context = config->context,
	};

	services->clocks = clocks_new();
	services->notices = notices_new(config->notice, config->context);
	services->guard = stall_guard_new();
	services->kernel_names = kernel_names_new();
	/* Before Linux 5.13 the first lookup is slow: have it done before samples come. */
	kernel_names_find(services->kernel_names, G_MAXUINT64 << 32, clocks_now(services->clocks));
	services->runtimes = runtime_finder_new(config->sampling.runtimes, policy->memory.runtimes,
						services->notices, error);
	if (!services->runtimes ||
	    !(services->objects = objects_new(policy->memory.objects, error)) ||
	    !(services->capture = capture_new(&capture, error)) ||
	    !(services->jit = jit_frames_new(services, error)))
		return FALSE;
	objects_set_guard(services->objects, services->guard);
	services->unseen_heaps = unseen_heaps_new(services);
	services->go_heaps = go_heaps_new(services);
	services->heap_finder = heap_finder_new(services);
	services->heap_probes = heap_probes_new(services);
	services->tracker = tracker_new(services);
	return TRUE;
}

static gboolean start(Collector *collector, GError **error)
{
	const Services *services = &collector->services;

	if (!watch(collector, collector->timer, WOKEN_BY_TIMER) ||
	    !watch(collector, collector->reports, WOKEN_BY_REPORT) ||
	    !watch(collector, objects_fd(services->objects), WOKEN_BY_WORKER) ||
	    !watch(collector, clocks_fd(services->clocks), WOKEN_BY_CLOCK))
		return error_failed(error, "cannot make an event loop: %s", g_strerror(errno));
	watch(collector, jit_frames_fd(services->jit), WOKEN_BY_JIT);
	capture_add_walkers(services->capture, services->config->loads_every_walker
						       ? (1U << RUNTIME_KIND_COUNT) - 2
						       : tracker_look_ahead(services->tracker));
	collector->drained = collector->tidied = clocks_now(services->clocks);
	if (!capture_load(services->capture, error))
		return FALSE;
	/* An interpreter's frames are lost unless the kernel knows of it at the first sample. */
	tracker_start(services->tracker);
	if (!capture_start(services->capture, error))
		return FALSE;
	watch(collector, capture_cgroup_fd(services->capture), WOKEN_BY_CGROUP);
	collector->emitter = emitter_new(services);
	collector->queue = queue_new(services, collector->emitter);
	watch(collector, queue_parked_fd(collector->queue), WOKEN_BY_PARKED);
	return TRUE;
}

Collector *collector_new(const CollectorConfig *config, Profile *output, GError **error)
{
	g_autoptr(Collector) collector = g_new0(Collector, 1);

	resources_raise_limits();
	resources_raise_priority();
	collector->epoll = epoll_create1(EPOLL_CLOEXEC);
	collector->reports = epoll_create1(EPOLL_CLOEXEC);
	collector->timer = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK);
	collector->services = (Services){.config = config, .policy = policy_of(config)};
	if (!make_services(collector, error) || !start(collector, error))
		return NULL;
	collector_set_output(collector, output);
	set_busy_tick(collector, 0);
	queue_sweep(collector->queue);
	objects_flush(collector->services.objects);
	return g_steal_pointer(&collector);
}

void collector_free(Collector *collector)
{
	if (!collector)
		return;

	Services *services = &collector->services;

	queue_free(collector->queue);
	emitter_free(collector->emitter);
	go_heaps_free(services->go_heaps);
	heap_probes_free(services->heap_probes);
	heap_finder_free(services->heap_finder);
	tracker_free(services->tracker);
	unseen_heaps_free(services->unseen_heaps);
	jit_frames_free(services->jit);
	runtime_finder_free(services->runtimes);
	capture_free(services->capture);
	objects_free(services->objects);
	kernel_names_free(services->kernel_names);
	stall_guard_free(services->guard);
	notices_free(services->notices);
	clocks_free(services->clocks);
	fd_close(&collector->epoll);
	fd_close(&collector->reports);
	fd_close(&collector->timer);
	stats_sheet_clear(&collector->sheet);
	g_free(collector);
}

int collector_fd(const Collector *collector)
{
	return collector->epoll;
}

/* FALSE if samples came faster than they were taken. */
static gboolean drain_ring(Collector *collector)
{
	guint64 now = tracker_sync(collector->services.tracker);

	if (!capture_drain(collector->services.capture, queue_take, collector->queue))
		return FALSE;
	collector->drained =
		MAX(collector->drained, collector->is_stopped ? now : now - RING_MARGIN);
	return TRUE;
}

static void drain_and_pace(Collector *collector, gboolean is_reported)
{
	gint64 tick = 0;

	if (take_wakeups(collector) || is_reported)
		tick = CLAMP(2 * collector->busy_tick, FIRST_BUSY_TICK, LAST_BUSY_TICK);
	if (!drain_ring(collector) || capture_events_were_crowded(collector->services.capture))
		tick = FIRST_BUSY_TICK;
	if (tick != collector->busy_tick)
		set_busy_tick(collector, tick);
}

static void tidy(Collector *collector, guint64 now)
{
	const Services *services = &collector->services;

	collector->tidied = now;
	clocks_refresh(services->clocks);
	objects_tidy(services->objects);
	tracker_tidy(services->tracker,
		     queue_oldest_unwalked(collector->queue, collector->drained));
	jit_frames_tidy(services->jit, collector_settled(collector));
	runtime_finder_tidy(services->runtimes, now);
	if (!collector->is_stopped)
		queue_sweep(collector->queue);
}

static gboolean take_follow_up(Collector *collector)
{
	return collector->follow_ups && !objects_are_busy(collector->services.objects) &&
	       collector->follow_ups--;
}

/* Does all that is due. With `is_tick`, each waiting sample is tried again. */
static void serve(Collector *collector, guint64 woken, guint64 now, gboolean is_tick)
{
	const Services *services = &collector->services;
	gboolean is_answered = woken & WOKEN_BY_WORKER && objects_dispatch(services->objects);

	if (woken & WOKEN_BY_JIT)
		is_answered |= jit_frames_dispatch(services->jit);
	if (!collector->is_stopped && tracker_attach_early(services->tracker) &&
	    !collector->busy_tick)
		set_busy_tick(collector, FIRST_BUSY_TICK);
	if (is_tick && now - collector->tidied >= (guint64)(SECOND - services->policy.tick / 2))
		tidy(collector, now);
	if (is_tick && !collector->is_stopped)
		capture_tidy(services->capture, now);
	if ((is_tick || is_answered) && !collector->is_stopped)
		queue_read_heaps(collector->queue, is_tick);
	if (is_tick)
		queue_tick_gauges(collector->queue);
	if (is_tick || is_answered)
		queue_resume_walks(collector->queue);
	if (is_tick) {
		collector->ticked = now;
		collector->follow_ups = services->policy.follow_ups;
	}
	/* A process that has ended may have its files rewritten, so a report cannot wait. */
	if (is_tick || (is_answered && (collector->is_stopped || take_follow_up(collector))))
		queue_resume_names(collector->queue);
	else if (woken & (WOKEN_BY_REPORT | WOKEN_BY_TIMER))
		queue_ask_names(collector->queue);
	if (is_tick && kernel_names_problem(services->kernel_names))
		notices_say(services->notices, kernel_names_problem(services->kernel_names));
	if (is_tick || is_answered)
		unseen_heaps_ask(services->unseen_heaps);
	jit_frames_flush(services->jit);
	objects_flush(services->objects);
	if (!objects_are_busy(services->objects))
		collector->follow_ups = 0;
}

void collector_dispatch(Collector *collector)
{
	struct epoll_event events[8];
	int count = epoll_wait(collector->epoll, events, G_N_ELEMENTS(events), 0);
	guint64 woken = 0, ticks, now = clocks_now(collector->services.clocks);

	for (int i = 0; i < count; i++)
		woken |= events[i].data.u64;
	if (woken & WOKEN_BY_TIMER && read(collector->timer, &ticks, sizeof(ticks)) < 0)
		woken &= ~WOKEN_BY_TIMER;

	gboolean is_tick =
		is_tick_due(collector, now) || (woken & WOKEN_BY_TIMER && !collector->busy_tick);

	if (woken & WOKEN_BY_CLOCK)
		clocks_refresh(collector->services.clocks);
	if (woken & WOKEN_BY_PARKED)
		queue_look_at_parked(collector->queue);
	if (woken & WOKEN_BY_CGROUP)
		capture_follow_cgroup(collector->services.capture, now);
	/* A perf ring shows as readable only once, which may have been to the caller's poll. */
	if (!woken || (!collector->busy_tick && capture_has_events(collector->services.capture)))
		woken |= WOKEN_BY_REPORT;
	if (woken & (WOKEN_BY_REPORT | WOKEN_BY_TIMER))
		drain_and_pace(collector, woken & WOKEN_BY_REPORT);
	else if ((is_tick || woken & WOKEN_BY_SAMPLE) && !drain_ring(collector))
		set_busy_tick(collector, FIRST_BUSY_TICK);
	serve(collector, woken, now, is_tick);
}

void collector_drain(Collector *collector)
{
	drain_ring(collector);
	serve(collector, 0, clocks_now(collector->services.clocks), TRUE);
}

void collector_charge_waits(Collector *collector)
{
	collector_drain(collector);
	queue_charge_waits(collector->queue);
}

guint64 collector_preview_waits(Collector *collector)
{
	guint64 now = clocks_now(collector->services.clocks);

	queue_preview_waits(collector->queue, now);
	return now;
}

void collector_set_previews(Collector *collector, Profile *previews)
{
	emitter_set_previews(collector->emitter, previews);
}

void collector_set_output(Collector *collector, Profile *output)
{
	for (guint source = 0; source < capture_source_count(collector->services.capture); source++)
		profile_add_event(output, capture_event(collector->services.capture, source));
	emitter_set_output(collector->emitter, 0, output);
}

guint64 collector_settled(const Collector *collector)
{
	return queue_oldest(collector->queue, collector->drained);
}

void collector_stop(Collector *collector)
{
	if (collector->is_stopped)
		return;

	guint64 now = clocks_now(collector->services.clocks);

	collector->is_stopped = TRUE;
	queue_finish_sweep(collector->queue);
	capture_stop(collector->services.capture);
	tracker_sync(collector->services.tracker);
	while (!capture_drain(collector->services.capture, queue_take, collector->queue))
		continue;
	queue_read_last_heaps(collector->queue);
	capture_finish_heaps(collector->services.capture);
	tracker_stop(collector->services.tracker);
	queue_stop(collector->queue, now);
	jit_frames_stop(collector->services.jit);
	collector_drain(collector);
}

void collector_hurry(Collector *collector)
{
	queue_hurry(collector->queue);
}

void collector_finish(Collector *collector)
{
	collector_stop(collector);
	while (collector_settled(collector) < collector->drained ||
	       unseen_heaps_ask(collector->services.unseen_heaps)) {
		poll(&(struct pollfd){collector->epoll, POLLIN, 0}, 1, -1);
		collector_dispatch(collector);
	}
}

guint collector_boost(Collector *collector, guint hz, Profile *output, GError **error)
{
	guint source = capture_boost(collector->services.capture, hz, error);

	if (source) {
		profile_add_event(output, capture_event(collector->services.capture, source));
		emitter_set_output(collector->emitter, source, output);
	}
	return source;
}

void collector_end_boost(Collector *collector, guint id)
{
	capture_end_boost(collector->services.capture, id);
	emitter_set_output(collector->emitter, id, NULL);
}

Clocks *collector_clocks(const Collector *collector)
{
	return collector->services.clocks;
}

Objects *collector_objects(const Collector *collector)
{
	return collector->services.objects;
}

void collector_shed_names(Collector *collector)
{
	objects_shed_names(collector->services.objects);
	runtime_finder_shed(collector->services.runtimes, clocks_now(collector->services.clocks));
}

void collector_shed_processes(Collector *collector)
{
	tracker_shed(collector->services.tracker);
}

const CollectorStats *collector_stats(Collector *collector)
{
	stats_sheet_fill(&collector->sheet, &collector->services, collector->queue,
			 collector->emitter);
	return &collector->sheet.stats;
}
