#include "capture/capture.h"

#include <bpf/libbpf.h>
#include <errno.h>
#include <sys/epoll.h>
#include <sys/timerfd.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/fd.h"
#include "capture/audit.h"
#include "capture/cpus.h"
#include "capture/host.h"
#include "capture/parts.h"

#define MAX_BOOSTS 4
#define RATE_LIMIT_FILE "/proc/sys/kernel/perf_event_max_sample_rate"
/* The kernel lets no timer event run faster. */
#define TIMER_RATE_LIMIT 100000U
#define REVIEW_INTERVAL (30 * SECOND)
#define AUDIT_INTERVAL (5 * SECOND)
/* What the ring is sized for, when an event has no bound on its rate. */
#define UNBOUNDED_RATE 100000
#define RECORDING_SPARE_SLOTS 64
#define CONTINUOUS_SPARE_SLOTS 4

struct Capture {
	CaptureConfig config;
	Scope *scope;
	Family *family; /* NULL for a cgroup or the host */
	Sideband *sideband;
	Programs *programs;
	RuleCache *rules;
	struct ring_buffer *ring;
	/* In the present drain. */
	RecordTaker *take;
	void *taker_context;
	gsize drained;
	Source *sources[MAX_SOURCES];
	guint source_count;
	Fd chores; /* an epoll of the scope's news and of `dither_timer` */
	Fd dither_timer;
	guint64 strayed; /* when a task was found outside the events' cgroup, until they follow it
			  */
	Audit audit;
	GError *problem;
	guint64 reopened, reviewed;
	gboolean has_forked, is_stopped, is_audited;
	gboolean is_explained[MAX_SOURCES], is_throttled[MAX_SOURCES]; /* the user has been told */
};

static int on_record(void *context, void *record, size_t size)
{
	Capture *capture = context;
	const struct stray_record *stray = record;

	if (stray->type[0] == RECORD_SAMPLE)
		audit_note_sample(&capture->audit, record);
	if (stray->type[0] != RECORD_STRAY)
		capture->take(capture->taker_context, record, size);
	else if (scope_widen(capture->scope, (pid_t)stray->tid))
		capture->strayed = capture->strayed ?: stray->time;
	capture->drained += size;
	return capture->drained > programs_sizes(capture->programs).ring_bytes ? -EAGAIN : 0;
}

G_GNUC_PRINTF(2, 3)
static void say(const Capture *capture, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);

	g_autofree char *message = g_strdup_vprintf(format, arguments);

	va_end(arguments);
	if (capture->config.notice)
		capture->config.notice(capture->config.notice_context, message);
}

/* Samples a second on one CPU. The kernel lowers it by itself when interrupts take too long. */
static guint rate_limit(void)
{
	g_autofree char *text = NULL;

	g_file_get_contents(RATE_LIMIT_FILE, &text, NULL, NULL);
	return text ? CLAMP(g_ascii_strtoull(text, NULL, 10), 1, TIMER_RATE_LIMIT)
		    : TIMER_RATE_LIMIT;
}

static gboolean add_source(Capture *capture, Source *source, GError **error)
{
	if (capture->source_count == MAX_SOURCES - MAX_BOOSTS) {
		source_free(source);
		return error_usage(
			error,
			"at most %d events can be sampled at once, and wall and wakeup are two each",
			MAX_SOURCES - MAX_BOOSTS);
	}
	capture->sources[capture->source_count++] = source;
	return TRUE;
}

static gboolean add_event(Capture *capture, const char *name, const SourceConfig *config,
			  GError **error)
{
	g_autoptr(Source) source = source_new(name, config, error);

	for (guint id = 0; source && id < capture->source_count; id++)
		if (g_str_equal(capture_event(capture, id)->name, source_event(source)->name))
			return error_usage(error, "the event %s is given twice", name);
	if (source && source_kind(source) == EVENT_KIND_WALL &&
	    !add_source(capture, source_new_on_cpu(source, config), error))
		return FALSE;

	const Source *added = source;

	return source && add_source(capture, g_steal_pointer(&source), error) &&
	       (source_kind(added) != EVENT_KIND_WAKEUP ||
		add_source(capture, source_new_of_wakers(added, config), error));
}

static gboolean add_sources(Capture *capture, GError **error)
{
	char *fallback[] = {EVENT_CPU_CLOCK, NULL};
	Sampling sampling = *capture->config.sampling;
	guint limit = rate_limit();
	SourceConfig config = {&sampling, SECOND / limit, capture->config.continuous,
			       target_is_family(capture->config.target)};
	gboolean is_too_fast = !sampling.period && sampling.hz > limit, has_counters = FALSE;

	sampling.hz = MIN(sampling.hz, limit);
	for (char **name = sampling.events && *sampling.events ? sampling.events : fallback; *name;
	     name++)
		if (!add_event(capture, *name, &config, error))
			return FALSE;
	for (guint id = 0; id < capture->source_count; id++) {
		has_counters |= capture_event(capture, id)->counter_count != 0;
		is_too_fast |= source_kind(capture->sources[id]) == EVENT_KIND_CLOCK &&
			       sampling.period && sampling.period < config.least_interval;
	}
	if (sampling.read && !has_counters)
		return error_usage(
			error,
			"--read needs a hardware or software event to be read with: add -e cpu-clock");
	if (is_too_fast)
		say(capture,
		    "sampling at %u Hz, the most that the kernel allows: see the sysctl kernel.perf_event_max_sample_rate",
		    limit);
	return TRUE;
}

static MapSizes choose_sizes(const Capture *capture)
{
	const CaptureConfig *config = &capture->config;
	g_autoptr(GArray) cpus = cpus_list("online");
	gboolean has_probes = FALSE;
	guint rate = 0;

	for (guint id = 0; id < capture->source_count; id++) {
		const Source *source = capture->sources[id];

		rate += config->continuous ? config->sampling->hz : source_rate(source) ?: UNBOUNDED_RATE;
		has_probes |= event_kind_is_probe(source_kind(source));
	}

	MapSizes sizes = programs_choose_sizes(cpus->len, rate, config->budget);

	sizes.family_blocks = target_is_family(config->target) ? FAMILY_BLOCKS : 0;
	if (has_probes)
		sizes.spare_slots =
			config->continuous ? CONTINUOUS_SPARE_SLOTS : RECORDING_SPARE_SLOTS;
	return sizes;
}

static gboolean start_sources(Capture *capture, GError **error)
{
	for (guint id = 0; id < MAX_SOURCES; id++)
		if (capture->sources[id] && !source_start(capture->sources[id], id,
							  capture->programs, capture->scope, error))
			return FALSE;
	return TRUE;
}

static gboolean map_shared_memory(Capture *capture, GError **error)
{
	MapSizes sizes = programs_sizes(capture->programs);
	int ring = programs_map(capture->programs, "ring");
	/* Edge-triggered, since the program decides which records are worth a wake-up. */
	struct epoll_event wanted = {EPOLLIN | EPOLLET, {.u64 = capture->config.token}};

	capture->ring = ring_buffer__new(ring, on_record, capture, NULL);
	if (!capture->ring || epoll_ctl(capture->config.ring_epoll, EPOLL_CTL_ADD, ring, &wanted))
		return error_failed(error, "cannot map the ring of samples: %s", g_strerror(errno));
	capture->rules =
		rule_cache_new(programs_map(capture->programs, "arena"), sizes.arena_blocks,
			       programs_map(capture->programs, "chunks"), sizes.chunks, error);
	return capture->rules != NULL;
}

static gboolean follow_family(Capture *capture, GError **error)
{
	if (!scope_follows_tasks(capture->scope))
		return TRUE;
	capture->family = family_new(source_object(capture->sources[0]), capture->scope, error);
	sideband_keep_to(capture->sideband, capture->family);
	return capture->family != NULL;
}

static void dither(Capture *capture)
{
	guint64 pause = 0;

	for (guint id = 0; id < MAX_SOURCES; id++) {
		guint64 wanted = capture->sources[id] ? source_dither(capture->sources[id]) : 0;

		pause = wanted ? MIN(pause ?: wanted, wanted) : pause;
	}
	timerfd_settime(capture->dither_timer, 0,
			&(struct itimerspec){
				.it_value = {(time_t)(pause / SECOND), (long)(pause % SECOND)}},
			NULL);
}

static gboolean start_chores(Capture *capture, GError **error)
{
	struct epoll_event wanted = {.events = EPOLLIN};

	capture->chores = epoll_create1(EPOLL_CLOEXEC);
	capture->dither_timer = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK);
	if (epoll_ctl(capture->chores, EPOLL_CTL_ADD, capture->dither_timer, &wanted))
		return error_failed(error, "cannot make a timer: %s", g_strerror(errno));
	epoll_ctl(capture->chores, EPOLL_CTL_ADD, scope_fd(capture->scope), &wanted);
	dither(capture);
	return TRUE;
}

static void update_audit(Capture *capture)
{
	struct tally tally = {0};

	if (!capture->audit.coverage.period)
		return;
	source_add_tally(capture->sources[capture->audit.source], &tally);
	audit_update(&capture->audit, &tally);
}

static void start_audit(Capture *capture)
{
	Audit *audit = &capture->audit;

	*audit = (Audit){.scope = capture->scope, .family = capture->family};
	for (guint id = 0; id < capture->source_count && !audit->coverage.period; id++) {
		audit->source = id;
		audit->coverage.period = source_cpu_period(capture->sources[id]);
	}
	update_audit(capture);
}

Capture *capture_new(const CaptureConfig *config, GError **error)
{
	g_autoptr(Capture) capture = g_new0(Capture, 1);

	capture->config = *config;
	capture->chores = capture->dither_timer = -1;
	if (!add_sources(capture, error) || !(capture->scope = scope_new(config->target, error)) ||
	    !host_check(error))
		return NULL;
	capture->programs = programs_new(choose_sizes(capture));
	capture->sideband =
		sideband_new(capture->scope, config->events_epoll, config->token, error);
	return capture->sideband ? g_steal_pointer(&capture) : NULL;
}

gboolean capture_start(Capture *capture, GError **error)
{
	if (!start_sources(capture, error) || !map_shared_memory(capture, error) ||
	    !follow_family(capture, error) || !start_chores(capture, error))
		return FALSE;
	start_audit(capture);
	return TRUE;
}

void capture_free(Capture *capture)
{
	if (!capture)
		return;
	for (guint id = 0; id < MAX_SOURCES; id++)
		source_free(capture->sources[id]);
	family_free(capture->family);
	fd_close(&capture->chores);
	fd_close(&capture->dither_timer);
	ring_buffer__free(capture->ring);
	rule_cache_free(capture->rules);
	programs_free(capture->programs);
	sideband_free(capture->sideband);
	scope_free(capture->scope);
	g_clear_error(&capture->problem);
	g_free(capture);
}

guint capture_source_count(const Capture *capture)
{
	return capture->source_count;
}

gboolean capture_is_boost(const Capture *capture, guint source)
{
	return source >= capture->source_count;
}

const Event *capture_event(const Capture *capture, guint source)
{
	return source < MAX_SOURCES && capture->sources[source]
		       ? source_event(capture->sources[source])
		       : NULL;
}

Source *capture_source(const Capture *capture, guint source)
{
	return source < MAX_SOURCES ? capture->sources[source] : NULL;
}

gboolean capture_is_unbounded(const Capture *capture)
{
	for (guint id = 0; id < capture->source_count; id++)
		if (!source_rate(capture->sources[id]))
			return TRUE;
	return FALSE;
}

guint capture_boost(Capture *capture, guint hz, GError **error)
{
	SourceConfig config = {&(Sampling){.hz = hz}, SECOND / rate_limit(), FALSE, FALSE};

	for (guint id = MAX_SOURCES - MAX_BOOSTS; id < MAX_SOURCES; id++) {
		if (capture->sources[id])
			continue;

		g_autoptr(Source) source = source_new(EVENT_CPU_CLOCK, &config, error);

		if (!source || !source_start(source, id, capture->programs, capture->scope, error))
			return 0;
		capture->sources[id] = g_steal_pointer(&source);
		dither(capture);
		return id;
	}
	return error_failed(error,
			    "%d requests are raising the rate already: try again when one ends",
			    MAX_BOOSTS);
}

void capture_end_boost(Capture *capture, guint source)
{
	g_clear_pointer(&capture->sources[source], source_free);
}

/* Process events from `since` on may have been missed. */
static void reopen(Capture *capture, guint64 since)
{
	g_clear_error(&capture->problem);
	if (sideband_reopen(capture->sideband, capture->scope, since, &capture->problem))
		start_sources(capture, &capture->problem);
	if (capture->family)
		family_follow_scope(capture->family, capture->scope);
	capture->audit.coverage.was_interrupted |= capture->problem != NULL;
}

gboolean capture_drain(Capture *capture, RecordTaker *take, void *context)
{
	capture->take = take;
	capture->taker_context = context;
	capture->drained = 0;

	gboolean is_drained = ring_buffer__consume(capture->ring) >= 0;

	if (capture->strayed && !capture->is_stopped)
		reopen(capture, capture->strayed);
	capture->strayed = 0;
	if (is_drained && capture->is_stopped && !capture->is_audited) {
		capture->is_audited = TRUE;
		update_audit(capture);
	}
	return is_drained;
}

static void review_source(Capture *capture, guint id)
{
	struct tally tally = {0};

	source_add_tally(capture->sources[id], &tally);

	g_autofree char *silence =
		tally.taken ? NULL : source_explain_silence(capture->sources[id]);

	if (silence && !capture->is_explained[id]) {
		capture->is_explained[id] = TRUE;
		say(capture, "%s", silence);
	}
	if (tally.throttled && !capture->is_throttled[id]) {
		capture->is_throttled[id] = TRUE;
		say(capture,
		    "the kernel throttled %s, so its totals fall short: lower -F, raise -c, or raise the sysctl kernel.perf_event_max_sample_rate, which is %u",
		    capture_event(capture, id)->name, rate_limit());
	}
}

static void follow_scope(Capture *capture, guint64 now)
{
	if (capture->is_stopped)
		return;
	if (!scope_has_changed(capture->scope) &&
	    (!capture->problem || now < capture->reopened + SECOND / 2))
		return;
	capture->reopened = now;
	reopen(capture, now);
}

int capture_cgroup_fd(const Capture *capture)
{
	return capture->chores;
}

void capture_follow_cgroup(Capture *capture, guint64 now)
{
	guint64 expirations;

	if (read(capture->dither_timer, &expirations, sizeof(expirations)) > 0)
		dither(capture);
	if (scope_take_news(capture->scope))
		follow_scope(capture, now);
}

void capture_tidy(Capture *capture, guint64 now)
{
	capture->reviewed = capture->reviewed ?: now;
	if (now >= capture->reviewed + REVIEW_INTERVAL) {
		capture->reviewed = now;
		for (guint id = 0; id < capture->source_count; id++)
			review_source(capture, id);
		programs_tidy(capture->programs);
	}

	g_autofree char *refusal = programs_take_refusal(capture->programs);

	if (refusal)
		say(capture, "cannot load a runtime's walker: %s", refusal);
	/* A cgroup's account goes with it, and a recording's may be removed at any moment. */
	if (now >= capture->audit.updated + AUDIT_INTERVAL ||
	    (!capture->config.continuous && scope_kind(capture->scope) == TARGET_CGROUP)) {
		capture->audit.updated = now;
		update_audit(capture);
	}
	follow_scope(capture, now);
}

void capture_note_fork(Capture *capture)
{
	if (capture->has_forked || scope_kind(capture->scope) != TARGET_PIDS)
		return;
	capture->has_forked = TRUE;
	for (guint id = 0; id < capture->source_count; id++) {
		EventKind kind = source_kind(capture->sources[id]);

		if (kind == EVENT_KIND_UPROBE || kind == EVENT_KIND_USDT)
			say(capture,
			    "%s is not set in the children that -p's processes start: use --cgroup to count theirs too",
			    capture_event(capture, id)->name);
	}
}

const char *capture_problem(const Capture *capture)
{
	return capture->problem ? capture->problem->message : NULL;
}

void capture_stop(Capture *capture)
{
	capture->is_stopped = TRUE;
	if (capture->family)
		family_stop(capture->family);
	for (guint id = 0; id < MAX_SOURCES; id++)
		if (capture->sources[id])
			source_stop(capture->sources[id]);
	for (guint id = 0; id < capture->source_count; id++)
		review_source(capture, id);
}

struct tally capture_tally(const Capture *capture)
{
	struct tally sum = {0};

	for (guint id = 0; id < capture->source_count; id++)
		source_add_tally(capture->sources[id], &sum);
	return sum;
}

Coverage capture_coverage(const Capture *capture)
{
	return capture->audit.coverage;
}

Scope *capture_scope(const Capture *capture)
{
	return capture->scope;
}

Sideband *capture_sideband(const Capture *capture)
{
	return capture->sideband;
}

RuleCache *capture_rules(const Capture *capture)
{
	return capture->rules;
}

Programs *capture_programs(const Capture *capture)
{
	return capture->programs;
}
