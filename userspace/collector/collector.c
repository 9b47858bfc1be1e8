#include "collector/collector.h"

#include <errno.h>
#include <poll.h>
#include <sched.h>
#include <sys/epoll.h>
#include <sys/resource.h>
#include <sys/timerfd.h>

#include "base/error.h"
#include "base/fd.h"
#include "collector/pipeline.h"

#define DEFAULT_BUDGET (64U << 20)
#define COLLECTOR_NICE (-10)
#define RECORDING_TICK (100 * MILLISECOND)
/* Each wake-up starts on cold caches, and costs as much as naming several samples. */
#define CONTINUOUS_TICK SECOND
/* That is long to wait for an answer: the rules, the names and their lines each get a turn. */
#define CONTINUOUS_FOLLOW_UPS 3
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
};

struct Collector {
	Fd epoll, timer;
	Fd reports; /* an epoll of the rings of process events, muted while `busy_tick` is set */
	gint64 busy_tick;
	guint64 ticked;
	gint64 tick;
	guint follow_ups; /* that are left until the next tick */
	Clocks *clocks;
	Objects *objects;
	Pipeline *pipeline;
	Capture *capture;
	guint64 drained, tidied;
	gboolean is_stopped;
	CollectorStats stats;
	guint64 lost[LOSS_COUNT], strain[STRAIN_COUNT];
	GArray *unnamed_info, *unnamed;
};

static gboolean watch(const Collector *collector, int fd, guint64 token)
{
	return !epoll_ctl(collector->epoll, EPOLL_CTL_ADD, fd,
			  &(struct epoll_event){EPOLLIN, {.u64 = token}});
}

static gboolean is_tick_due(const Collector *collector, guint64 now)
{
	return now - collector->ticked >= (guint64)collector->tick * 3 / 4;
}

static struct timespec timespec_of(gint64 length)
{
	return (struct timespec){length / SECOND, length % SECOND};
}

static void set_busy_tick(Collector *collector, gint64 tick)
{
	guint64 now = clocks_now(collector->clocks);
	/* Going back to the usual tick does not put the next one off. */
	gint64 passed = tick || is_tick_due(collector, now) ? 0 : (gint64)(now - collector->ticked);
	gint64 length = tick ?: collector->tick;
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

/* Each thread of a target takes a descriptor for each CPU, and each mapped file takes one. */
static void raise_descriptor_limit(void)
{
	struct rlimit limit;

	if (!getrlimit(RLIMIT_NOFILE, &limit))
		setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
}

/*
 * The collector needs little CPU, but on a saturated host it must get it before the ring fills.
 * Threads and workers that start later do not inherit this, and a user's own `nice` stands.
 */
static void raise_priority(void)
{
	if (!getpriority(PRIO_PROCESS, 0) && sched_getscheduler(0) == SCHED_OTHER &&
	    !sched_setscheduler(0, SCHED_OTHER | SCHED_RESET_ON_FORK, &(struct sched_param){0}))
		setpriority(PRIO_PROCESS, 0, COLLECTOR_NICE);
}

static gboolean start(Collector *collector, const CollectorConfig *config, GError **error)
{
	gsize budget = config->max_memory ?: DEFAULT_BUDGET;

	collector->objects = objects_new(config->continuous ? budget / 16 : budget / 2, error);
	if (!collector->objects)
		return FALSE;
	if (!watch(collector, collector->timer, WOKEN_BY_TIMER) ||
	    !watch(collector, collector->reports, WOKEN_BY_REPORT) ||
	    !watch(collector, objects_fd(collector->objects), WOKEN_BY_WORKER) ||
	    !watch(collector, clocks_fd(collector->clocks), WOKEN_BY_CLOCK))
		return error_failed(error, "cannot make an event loop: %s", g_strerror(errno));
	collector->pipeline =
		pipeline_new(config, budget, collector->objects, collector->clocks, error);
	if (!collector->pipeline)
		return FALSE;

	CaptureConfig capture = {&config->target, &config->sampling, config->continuous,
				 budget,	  collector->epoll,  collector->reports,
				 WOKEN_BY_SAMPLE, pipeline_take,     collector->pipeline,
				 config->notice,  config->context};

	collector->capture = capture_new(&capture, error);
	if (!collector->capture || !pipeline_start(collector->pipeline, collector->capture, error))
		return FALSE;
	watch(collector, jit_frames_fd(pipeline_jit(collector->pipeline)), WOKEN_BY_JIT);
	watch(collector, capture_cgroup_fd(collector->capture), WOKEN_BY_CGROUP);
	return TRUE;
}

Collector *collector_new(const CollectorConfig *config, Profile *output, GError **error)
{
	g_autoptr(Collector) collector = g_new0(Collector, 1);

	raise_descriptor_limit();
	collector->epoll = epoll_create1(EPOLL_CLOEXEC);
	collector->reports = epoll_create1(EPOLL_CLOEXEC);
	collector->timer = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK);
	collector->tick = config->continuous ? CONTINUOUS_TICK : RECORDING_TICK;
	collector->clocks = clocks_new();
	collector->unnamed_info = g_array_new(FALSE, FALSE, sizeof(CounterInfo));
	collector->unnamed = g_array_new(FALSE, FALSE, sizeof(guint64));
	collector->drained = collector->tidied = clocks_now(collector->clocks);
	if (!start(collector, config, error))
		return NULL;
	collector_set_output(collector, output);
	set_busy_tick(collector, 0);
	raise_priority();
	pipeline_sweep(collector->pipeline);
	objects_flush(collector->objects);
	return g_steal_pointer(&collector);
}

void collector_free(Collector *collector)
{
	if (!collector)
		return;
	pipeline_free(collector->pipeline);
	capture_free(collector->capture);
	objects_free(collector->objects);
	clocks_free(collector->clocks);
	fd_close(&collector->epoll);
	fd_close(&collector->reports);
	fd_close(&collector->timer);
	g_array_unref(collector->unnamed_info);
	g_array_unref(collector->unnamed);
	g_free(collector);
}

int collector_fd(const Collector *collector)
{
	return collector->epoll;
}

/* FALSE if samples came faster than they were taken. */
static gboolean drain_ring(Collector *collector)
{
	guint64 now = pipeline_sync(collector->pipeline);

	if (!capture_drain(collector->capture))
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
	if (!drain_ring(collector) || sideband_was_crowded(capture_sideband(collector->capture)))
		tick = FIRST_BUSY_TICK;
	if (tick != collector->busy_tick)
		set_busy_tick(collector, tick);
}

static void tidy(Collector *collector, guint64 now)
{
	collector->tidied = now;
	clocks_refresh(collector->clocks);
	objects_tidy(collector->objects);
	pipeline_tidy(collector->pipeline, collector->drained);
	if (!collector->is_stopped)
		pipeline_sweep(collector->pipeline);
}

static gboolean take_follow_up(Collector *collector)
{
	return collector->follow_ups && !objects_are_busy(collector->objects) &&
	       collector->follow_ups--;
}

/* Does all that is due. With `is_tick`, each waiting sample is tried again. */
static void serve(Collector *collector, guint64 woken, guint64 now, gboolean is_tick)
{
	JitFrames *jit = pipeline_jit(collector->pipeline);
	gboolean is_answered = woken & WOKEN_BY_WORKER && objects_dispatch(collector->objects);

	if (woken & WOKEN_BY_JIT)
		is_answered |= jit_frames_dispatch(jit);
	if (is_tick && now - collector->tidied >= (guint64)(SECOND - collector->tick / 2))
		tidy(collector, now);
	if (is_tick && !collector->is_stopped)
		capture_tidy(collector->capture, now);
	if (is_tick || is_answered)
		pipeline_resume_walks(collector->pipeline);
	if (is_tick) {
		collector->ticked = now;
		collector->follow_ups =
			collector->tick == CONTINUOUS_TICK ? CONTINUOUS_FOLLOW_UPS : 0;
	}
	/* A process that has ended may have its files rewritten, so a report cannot wait. */
	if (is_tick || (is_answered && (collector->is_stopped || take_follow_up(collector))))
		pipeline_resume_names(collector->pipeline);
	else if (woken & (WOKEN_BY_REPORT | WOKEN_BY_TIMER))
		pipeline_ask_names(collector->pipeline);
	jit_frames_flush(jit);
	objects_flush(collector->objects);
	if (!objects_are_busy(collector->objects))
		collector->follow_ups = 0;
}

void collector_dispatch(Collector *collector)
{
	struct epoll_event events[8];
	int count = epoll_wait(collector->epoll, events, G_N_ELEMENTS(events), 0);
	guint64 woken = 0, ticks, now = clocks_now(collector->clocks);

	for (int i = 0; i < count; i++)
		woken |= events[i].data.u64;
	if (woken & WOKEN_BY_TIMER && read(collector->timer, &ticks, sizeof(ticks)) < 0)
		woken &= ~WOKEN_BY_TIMER;

	gboolean is_tick =
		is_tick_due(collector, now) || (woken & WOKEN_BY_TIMER && !collector->busy_tick);

	if (woken & WOKEN_BY_CLOCK)
		clocks_refresh(collector->clocks);
	if (woken & WOKEN_BY_CGROUP)
		capture_follow_cgroup(collector->capture, now);
	/* A perf ring shows as readable only once, which may have been to the caller's poll. */
	if (!woken ||
	    (!collector->busy_tick && sideband_has_news(capture_sideband(collector->capture))))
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
	serve(collector, 0, clocks_now(collector->clocks), TRUE);
}

void collector_set_output(Collector *collector, Profile *output)
{
	for (guint source = 0; source < capture_source_count(collector->capture); source++)
		profile_add_event(output, capture_event(collector->capture, source));
	pipeline_set_output(collector->pipeline, 0, output);
}

guint64 collector_settled(const Collector *collector)
{
	return pipeline_settled(collector->pipeline, collector->drained);
}

void collector_stop(Collector *collector)
{
	if (collector->is_stopped)
		return;

	guint64 now = clocks_now(collector->clocks);

	collector->is_stopped = TRUE;
	capture_stop(collector->capture);
	pipeline_sync(collector->pipeline);
	while (!capture_drain(collector->capture))
		continue;
	pipeline_stop(collector->pipeline, now);
	collector_drain(collector);
}

void collector_hurry(Collector *collector)
{
	pipeline_hurry(collector->pipeline);
}

void collector_finish(Collector *collector)
{
	collector_stop(collector);
	while (collector_settled(collector) < collector->drained) {
		poll(&(struct pollfd){collector->epoll, POLLIN, 0}, 1, -1);
		collector_dispatch(collector);
	}
}

guint collector_boost(Collector *collector, guint hz, Profile *output, GError **error)
{
	guint source = capture_boost(collector->capture, hz, error);

	if (source) {
		profile_add_event(output, capture_event(collector->capture, source));
		pipeline_set_output(collector->pipeline, source, output);
	}
	return source;
}

void collector_end_boost(Collector *collector, guint id)
{
	capture_end_boost(collector->capture, id);
	pipeline_set_output(collector->pipeline, id, NULL);
}

Clocks *collector_clocks(const Collector *collector)
{
	return collector->clocks;
}

Objects *collector_objects(const Collector *collector)
{
	return collector->objects;
}

void collector_shed_processes(Collector *collector)
{
	pipeline_shed(collector->pipeline);
}

static Counters gather_unnamed(Collector *collector, const PipelineCounts *counts)
{
	static const CounterInfo own[] = {UNNAMED(COUNTER_INFO)};
	const Counters parts[] = {{own, counts->delivery.unnamed, UNNAMED_COUNT},
				  objects_counters(collector->objects),
				  counts->jit};

	g_array_set_size(collector->unnamed_info, 0);
	g_array_set_size(collector->unnamed, 0);
	for (gsize i = 0; i < G_N_ELEMENTS(parts); i++) {
		g_array_append_vals(collector->unnamed_info, parts[i].info, parts[i].length);
		g_array_append_vals(collector->unnamed, parts[i].values, parts[i].length);
	}
	return (Counters){(const CounterInfo *)collector->unnamed_info->data,
			  (const guint64 *)collector->unnamed->data, collector->unnamed->len};
}

const CollectorStats *collector_stats(Collector *collector)
{
	static const CounterInfo losses[] = {LOSSES(COUNTER_INFO)};
	static const CounterInfo truncations[] = {TRUNCATIONS(COUNTER_INFO)};
	static const CounterInfo strains[] = {STRAINS(COUNTER_INFO)};
	const PipelineCounts *counts = pipeline_counts(collector->pipeline);
	struct tally tally = capture_tally(collector->capture);
	guint64 accounted = counts->delivery.delivered + counts->excluded + tally.ring_full +
			    tally.busy + tally.excluded + tally.thinned + tally.crowded +
			    counts->unended;

	tally.taken += counts->found + counts->delivery.repeated;
	collector->lost[LOST_THINNED] = tally.thinned;
	collector->lost[LOST_CROWDED] = tally.crowded;
	collector->lost[LOST_WAIT_END] = counts->unended;
	collector->lost[LOST_RING_FULL] = tally.ring_full;
	collector->lost[LOST_BUSY] = tally.busy;
	collector->lost[LOST_EXCLUDED] = tally.excluded + counts->excluded;
	memcpy(collector->strain, counts->strain, sizeof(collector->strain));
	collector->strain[STRAIN_SHORT_COPY] = tally.shortened;
	collector->strain[STRAIN_THROTTLED] = tally.throttled;
	collector->stats = (CollectorStats){
		.taken = tally.taken,
		.delivered = counts->delivery.delivered,
		.waiting = tally.taken - MIN(tally.taken, accounted),
		.with_user_stack = counts->delivery.with_user_stack,
		.whole = counts->delivery.whole,
		.walked_in_kernel = counts->delivery.walked_in_kernel,
		.bpf_nanoseconds = tally.nanoseconds,
		.lost = {losses, collector->lost, LOSS_COUNT},
		.truncated = {truncations, counts->delivery.truncated, TRUNCATION_COUNT},
		.unnamed = gather_unnamed(collector, counts),
		.strain = {strains, collector->strain, STRAIN_COUNT},
		.map_bytes = programs_map_bytes(capture_programs(collector->capture)) +
			     sideband_bytes(capture_sideband(collector->capture)),
		.processes = counts->processes,
		.kernel_processes = counts->kernel_processes,
		.rule_chunks = rule_cache_length(capture_rules(collector->capture)),
		.coverage = capture_coverage(collector->capture),
		.problem =
			capture_problem(collector->capture) ?: objects_problem(collector->objects),
	};
	return &collector->stats;
}
