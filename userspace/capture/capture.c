#include "capture/capture.h"

#include <bpf/libbpf.h>
#include <errno.h>
#include <sys/epoll.h>
#include <sys/timerfd.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/fd.h"
#include "capture/audit.h"
#include "capture/host.h"
#include "capture/parts.h"
#include "capture/sources.h"

#define REVIEW_INTERVAL (30 * SECOND)
#define AUDIT_INTERVAL (5 * SECOND)

struct Capture {
	CaptureConfig config;
	Scope *scope;
	Family *family; /* NULL for a cgroup or the host */
	Sideband *sideband;
	Programs *programs;
	RuleCache *rules;
	Prober *prober;
	struct ring_buffer *ring;
	/* In the present drain. */
	RecordTaker *take;
	void *taker_context;
	gsize drained;
	SourceSet sources;
	Fd chores; /* an epoll of the scope's news and of `dither_timer` */
	Fd dither_timer;
	/* When a task was found outside the events' cgroup, until they follow it. */
	guint64 strayed;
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

static gboolean start_sources(Capture *capture, GError **error)
{
	for (guint id = 0; id < MAX_SOURCES; id++)
		if (capture->sources.each[id] &&
		    !source_start(capture->sources.each[id], id, capture->programs, capture->scope,
				  error))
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
	capture->family =
		family_new(source_object(capture->sources.each[0]), capture->scope, error);
	sideband_keep_to(capture->sideband, capture->family);
	return capture->family != NULL;
}

static void dither(Capture *capture)
{
	guint64 pause = 0;

	for (guint id = 0; id < MAX_SOURCES; id++) {
		guint64 wanted =
			capture->sources.each[id] ? source_dither(capture->sources.each[id]) : 0;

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
	source_add_tally(capture->sources.each[capture->audit.source], &tally);
	audit_update(&capture->audit, &tally);
}

static void start_audit(Capture *capture)
{
	Audit *audit = &capture->audit;

	*audit = (Audit){.scope = capture->scope, .family = capture->family};
	for (guint id = 0; id < capture->sources.count && !audit->coverage.period; id++) {
		audit->source = id;
		audit->coverage.period = source_cpu_period(capture->sources.each[id]);
	}
	update_audit(capture);
}

Capture *capture_new(const CaptureConfig *config, GError **error)
{
	g_autoptr(Capture) capture = g_new0(Capture, 1);

	capture->config = *config;
	capture->chores = capture->dither_timer = -1;
	if (!sources_choose(&capture->sources, config, error) ||
	    !(capture->scope = scope_new(config->target, error)) || !host_check(error))
		return NULL;
	if (capture->sources.is_too_fast)
		say(capture,
		    "sampling at %u Hz, the most that the kernel allows: see the sysctl kernel.perf_event_max_sample_rate",
		    sources_rate_limit());
	capture->programs = programs_new(sources_map_sizes(&capture->sources, config));
	capture->sideband =
		sideband_new(capture->scope, config->events_epoll, config->token, error);
	return capture->sideband ? g_steal_pointer(&capture) : NULL;
}

gboolean capture_load(Capture *capture, GError **error)
{
	for (guint id = 0; id < MAX_SOURCES; id++)
		if (capture->sources.each[id] &&
		    !source_load(capture->sources.each[id], id, capture->programs, capture->scope,
				 error))
			return FALSE;
	return TRUE;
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
	prober_free(capture->prober);
	for (guint id = 0; id < MAX_SOURCES; id++)
		source_free(capture->sources.each[id]);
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
	return capture->sources.count;
}

gboolean capture_is_boost(const Capture *capture, guint source)
{
	return source >= capture->sources.count;
}

const Event *capture_event(const Capture *capture, guint source)
{
	return source < MAX_SOURCES && capture->sources.each[source]
		       ? source_event(capture->sources.each[source])
		       : NULL;
}

Source *capture_source(const Capture *capture, guint source)
{
	return source < MAX_SOURCES ? capture->sources.each[source] : NULL;
}

gboolean capture_is_unbounded(const Capture *capture)
{
	for (guint id = 0; id < capture->sources.count; id++)
		if (!source_rate(capture->sources.each[id]))
			return TRUE;
	return FALSE;
}

guint capture_boost(Capture *capture, guint hz, GError **error)
{
	SourceConfig config = {&(Sampling){.hz = hz}, SECOND / sources_rate_limit(), FALSE, FALSE,
			       NULL};

	for (guint id = MAX_SOURCES - MAX_BOOSTS; id < MAX_SOURCES; id++) {
		if (capture->sources.each[id])
			continue;

		g_autoptr(Source) source = source_new(EVENT_CPU_CLOCK, &config, error);

		if (!source || !source_start(source, id, capture->programs, capture->scope, error))
			return 0;
		capture->sources.each[id] = g_steal_pointer(&source);
		dither(capture);
		return id;
	}
	return error_failed(error,
			    "%d requests are raising the rate already: try again when one ends",
			    MAX_BOOSTS);
}

void capture_end_boost(Capture *capture, guint source)
{
	g_clear_pointer(&capture->sources.each[source], source_free);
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

	source_add_tally(capture->sources.each[id], &tally);

	g_autofree char *silence =
		tally.taken ? NULL : source_explain_silence(capture->sources.each[id]);

	if (silence && !capture->is_explained[id]) {
		capture->is_explained[id] = TRUE;
		say(capture, "%s", silence);
	}
	if (tally.throttled && !capture->is_throttled[id]) {
		capture->is_throttled[id] = TRUE;
		say(capture,
		    "the kernel throttled %s, so its totals fall short: lower -F, raise -c, or raise the sysctl kernel.perf_event_max_sample_rate, which is %u",
		    capture_event(capture, id)->name, sources_rate_limit());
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
		for (guint id = 0; id < capture->sources.count; id++)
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
	for (guint id = 0; id < capture->sources.count; id++) {
		EventKind kind = source_kind(capture->sources.each[id]);

		if (kind == EVENT_KIND_UPROBE || kind == EVENT_KIND_USDT ||
		    event_kind_is_of_allocators(kind))
			say(capture,
			    "%s is not set in the children that -p's processes start: use --cgroup to count theirs too",
			    capture_event(capture, id)->name);
	}
}

const char *capture_problem(const Capture *capture)
{
	return capture->problem ? capture->problem->message : NULL;
}

static gboolean is_found_by_collector(const Capture *capture, guint id)
{
	return capture_traits(capture, id).is_of_allocators && !scope_follows_tasks(capture->scope);
}

static void finish_source(Capture *capture, guint id)
{
	g_autofree char *description = source_describe(capture->sources.each[id]);

	source_detach(capture->sources.each[id]);
	review_source(capture, id);
	if (description)
		say(capture, "%s", description);
}

void capture_stop(Capture *capture)
{
	capture->is_stopped = TRUE;
	prober_stop(capture->prober);
	if (capture->family)
		family_stop(capture->family);
	for (guint id = 0; id < MAX_SOURCES; id++)
		if (capture->sources.each[id])
			source_stop(capture->sources.each[id]);
	for (guint id = 0; id < capture->sources.count; id++)
		if (!is_found_by_collector(capture, id))
			finish_source(capture, id);
}

void capture_finish_heaps(Capture *capture)
{
	for (guint id = 0; id < capture->sources.count; id++)
		if (is_found_by_collector(capture, id))
			finish_source(capture, id);
}

struct tally capture_tally(const Capture *capture)
{
	struct tally sum = {0};

	for (guint id = 0; id < capture->sources.count; id++)
		source_add_tally(capture->sources.each[id], &sum);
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

Prober **capture_prober(Capture *capture)
{
	return &capture->prober;
}
