#include "capture/capture.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <sys/epoll.h>

#include "base/clock.h"
#include "base/error.h"
#include "capture/cpus.h"
#include "capture/host.h"

#define MAX_BOOSTS 4

struct Capture {
	CaptureConfig config;
	Scope *scope;
	Sideband *sideband;
	Programs *programs;
	RuleCache *rules;
	struct ring_buffer *ring;
	gsize drained; /* bytes, in the present call */
	Source *sources[MAX_SOURCES];
	guint source_count;
	GError *problem;
	guint64 reopened;
};

static int on_record(void *context, void *record, size_t size)
{
	Capture *capture = context;

	capture->config.on_record(capture->config.context, record, size);
	capture->drained += size;
	return capture->drained > programs_sizes(capture->programs).ring_bytes ? -EAGAIN : 0;
}

static gboolean add_sources(Capture *capture, GError **error)
{
	char *fallback[] = {EVENT_CPU_CLOCK, NULL};
	char **names = capture->config.sampling->events ?: fallback;

	if (g_strv_length(names) > MAX_SOURCES - MAX_BOOSTS)
		return error_usage(error, "at most %d events can be sampled at once",
				   MAX_SOURCES - MAX_BOOSTS);
	for (; *names; names++)
		if (!(capture->sources[capture->source_count++] =
			      source_new(*names, capture->config.sampling, error)))
			return FALSE;
	return TRUE;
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

Capture *capture_new(const CaptureConfig *config, GError **error)
{
	g_autoptr(Capture) capture = g_new0(Capture, 1);
	g_autoptr(GArray) cpus = cpus_list("online");

	capture->config = *config;
	capture->programs = programs_new(
		programs_choose_sizes(cpus->len, config->sampling->hz, config->budget));
	if (!add_sources(capture, error) || !(capture->scope = scope_new(config->target, error)) ||
	    !host_check(error))
		return NULL;
	capture->sideband =
		sideband_new(capture->scope, config->events_epoll, config->token, error);
	if (!capture->sideband || !start_sources(capture, error) ||
	    !map_shared_memory(capture, error))
		return NULL;
	return g_steal_pointer(&capture);
}

void capture_free(Capture *capture)
{
	if (!capture)
		return;
	for (guint id = 0; id < MAX_SOURCES; id++)
		source_free(capture->sources[id]);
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

const Event *capture_event(const Capture *capture, guint source)
{
	return source < MAX_SOURCES && capture->sources[source]
		       ? source_event(capture->sources[source])
		       : NULL;
}

guint capture_boost(Capture *capture, guint hz, GError **error)
{
	for (guint id = MAX_SOURCES - MAX_BOOSTS; id < MAX_SOURCES; id++) {
		if (capture->sources[id])
			continue;

		g_autoptr(Source) source =
			source_new(EVENT_CPU_CLOCK, &(Sampling){.hz = hz}, error);

		if (!source || !source_start(source, id, capture->programs, capture->scope, error))
			return 0;
		capture->sources[id] = g_steal_pointer(&source);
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

gboolean capture_drain(Capture *capture)
{
	capture->drained = 0;
	return ring_buffer__consume(capture->ring) >= 0;
}

void capture_tidy(Capture *capture, guint64 now)
{
	if (!scope_has_changed(capture->scope) &&
	    (!capture->problem || now < capture->reopened + SECOND))
		return;
	capture->reopened = now;
	g_clear_error(&capture->problem);
	if (sideband_reopen(capture->sideband, capture->scope, now, &capture->problem))
		start_sources(capture, &capture->problem);
}

const char *capture_problem(const Capture *capture)
{
	return capture->problem ? capture->problem->message : NULL;
}

void capture_stop(Capture *capture)
{
	for (guint id = 0; id < MAX_SOURCES; id++)
		if (capture->sources[id])
			source_stop(capture->sources[id]);
}

struct tally capture_tally(const Capture *capture)
{
	int cpus = libbpf_num_possible_cpus();
	g_autofree struct tally *each = g_new0(struct tally, cpus);
	struct tally sum = {0};

	for (guint32 id = 0; id < capture->source_count; id++) {
		if (bpf_map_lookup_elem(programs_map(capture->programs, "tallies"), &id, each))
			continue;
		for (int cpu = 0; cpu < cpus; cpu++) {
			sum.taken += each[cpu].taken;
			sum.ring_full += each[cpu].ring_full;
			sum.excluded += each[cpu].excluded;
			sum.nanoseconds += each[cpu].nanoseconds;
			sum.busy += each[cpu].busy;
			sum.shortened += each[cpu].shortened;
		}
	}
	return sum;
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
