#include "capture/source.h"

#include <bpf/bpf.h>

#include "base/clock.h"
#include "base/error.h"
#include "capture/dither.h"
#include "capture/family.h"
#include "capture/memory.h"
#include "capture/probe.h"
#include "capture/sampler.h"

/* Waits and a probe's hits come in bursts, and are cheap beside a timer's interrupt. */
#define QUOTA_PER_HZ 10

struct Source {
	EventSpec *spec;
	Event event;
	ProgramSet program_set;
	char *programs, *maps; /* the set's lists, if they were added to */
	struct bpf_object *object;
	guint32 id;
	guint rate;
	GPtrArray *counters; /* of EventSpecs */
	Sampler *sampler;
	Waits *waits;
	Hooks probe;
	MemorySource memory;
	const Source *woken; /* whose waits' wakers it samples, or NULL */
};

static gboolean is_wait(EventKind kind)
{
	return kind == EVENT_KIND_OFF_CPU || kind == EVENT_KIND_WALL || kind == EVENT_KIND_WAKEUP;
}

static gboolean add_counters(Source *source, char **names, GError **error)
{
	if (names && g_strv_length(names) > MAX_COUNTERS)
		return error_usage(error, "--read takes at most %d events", MAX_COUNTERS);
	for (; names && *names; names++) {
		EventSpec *spec = event_spec_parse(*names, error);

		if (!spec)
			return FALSE;
		g_ptr_array_add(source->counters, spec);
		if (!event_kind_is_counted(spec->kind) || spec->precise)
			return error_usage(
				error,
				"%s is not a counter: give --read events such as instructions",
				spec->name);
		source->event.counters[source->event.counter_count++] = spec->name;
	}
	source->program_set.settings.counter_count = source->counters->len;
	return TRUE;
}

/* Returns the perf event's period, or 0 for the kernel to adjust it. */
static guint64 plan_counted(Source *source, const SourceConfig *config)
{
	guint64 period = config->sampling->period;
	guint hz = config->sampling->hz;
	struct source_settings *settings = &source->program_set.settings;

	source->rate = hz;
	source->program_set.programs = "on_perf_event ";
	source->program_set.maps = source->counters->len ? "own_state own_counters " : "own_state ";
	if (source->spec->kind == EVENT_KIND_CLOCK) {
		period = MAX(period ?: (guint64)SECOND / hz, config->least_interval);
		source->rate = MAX(SECOND / period, 1);
		settings->timer_period = period;
		settings->timer_is_partial =
			source->spec->exclude_user || source->spec->exclude_kernel;
	} else if (period) {
		source->rate = 0;
	}
	source->event.period = (gint64)period;
	if (source->spec->kind != EVENT_KIND_SOFTWARE || (period && !config->follows_tasks))
		return period;
	/*
	 * The kernel's period would count other tasks' events, and its own adjusting misses all
	 * that follows a burst. Ours is exact while it can be.
	 */
	settings->period = period;
	settings->quota = period ? 0 : hz;
	return 1;
}

static gboolean plan_memory(Source *source, const SourceConfig *config, GError **error)
{
	source->event.unit = "bytes";
	source->event.is_gauge = source->spec->kind != EVENT_KIND_ALLOC;
	source->rate = config->continuous ? config->sampling->hz * QUOTA_PER_HZ : 0;
	source->memory =
		(MemorySource){.program = config->program, .continuous = config->continuous};
	if (source->spec->kind != EVENT_KIND_RSS)
		return TRUE;
	source->sampler = sampler_new(source->spec, 1, 0, source->counters, error);
	return source->sampler != NULL;
}

static gboolean plan(Source *source, const SourceConfig *config, GError **error)
{
	const Sampling *sampling = config->sampling;
	struct source_settings *settings = &source->program_set.settings;
	EventKind kind = source->spec->kind;
	guint64 period = 1;

	if (event_kind_is_memory(kind))
		return plan_memory(source, config, error);
	if (event_kind_is_probe(kind)) {
		settings->period = sampling->period ?: 1;
		source->rate = settings->quota =
			config->continuous ? sampling->hz * QUOTA_PER_HZ : 0;
		source->event.period = config->continuous ? 0 : (gint64)settings->period;
		return TRUE;
	}
	if (is_wait(kind)) {
		waits_plan(kind == EVENT_KIND_WALL, &source->program_set);
		settings->has_wakers = kind == EVENT_KIND_WAKEUP;
		source->rate = settings->quota = sampling->hz * QUOTA_PER_HZ;
	} else if (add_counters(source, sampling->read, error)) {
		period = plan_counted(source, config);
	} else {
		return FALSE;
	}
	source->sampler = sampler_new(source->spec, period, sampling->hz, source->counters, error);
	if (kind == EVENT_KIND_CLOCK && dither_shortest(period) >= config->least_interval)
		sampler_vary_period(source->sampler);
	return source->sampler != NULL;
}

Source *source_new(const char *name, const SourceConfig *config, GError **error)
{
	g_autoptr(Source) source = g_new0(Source, 1);
	const EventSpec *spec = source->spec = event_spec_parse(name, error);

	source->counters = g_ptr_array_new_with_free_func((GDestroyNotify)event_spec_free);
	if (!spec)
		return NULL;
	source->event = (Event){spec->name, spec->type,
				.unit = spec->kind == EVENT_KIND_CLOCK || is_wait(spec->kind)
						? "nanoseconds"
						: "count"};
	return plan(source, config, error) ? g_steal_pointer(&source) : NULL;
}

Source *source_new_on_cpu(const Source *wall, const SourceConfig *config)
{
	Sampling sampling = {.hz = config->sampling->hz, .period = config->sampling->period};
	SourceConfig own = {.sampling = &sampling, .least_interval = config->least_interval};
	Source *source = source_new(EVENT_CPU_CLOCK, &own, NULL);

	source->event = wall->event;
	return source;
}

Source *source_new_of_wakers(const Source *wakeup, const SourceConfig *config)
{
	Source *source = source_new("tracepoint:sched_waking", config, NULL);

	source->event = wakeup->event;
	source->rate = wakeup->rate;
	source->woken = wakeup;
	source->program_set.settings.takes_wakers = TRUE;
	return source;
}

void source_free(Source *source)
{
	if (!source)
		return;
	sampler_free(source->sampler);
	waits_free(source->waits);
	hooks_detach(&source->probe);
	g_ptr_array_unref(source->counters);
	event_spec_free(source->spec);
	g_free(source->programs);
	g_free(source->maps);
	g_free(source);
}

static gboolean start_waits(Source *source, struct bpf_object *object, Scope *scope, GError **error)
{
	gboolean is_first = !source->waits;

	if (is_first)
		source->waits = waits_new(object, error);
	if (!source->waits ||
	    !sampler_start(source->sampler, object, "on_switch_out", scope, error))
		return FALSE;
	if (is_first)
		waits_expect_old(source->waits, scope);
	return TRUE;
}

static void plan_family(Source *source, guint id, const Scope *scope)
{
	ProgramSet *set = &source->program_set;

	set->settings.filter = FILTER_FAMILY;
	if (scope_kind(scope) == TARGET_COMMAND)
		set->settings.held_pid = g_array_index(scope_pids(scope), pid_t, 0);
	if (id)
		return;
	set->programs = source->programs = g_strconcat(set->programs, FAMILY_PROGRAMS, NULL);
	set->maps = source->maps = g_strconcat(set->maps, FAMILY_MAPS, NULL);
}

gboolean source_load(Source *source, guint id, Programs *programs, Scope *scope, GError **error)
{
	EventKind kind = source->spec->kind;

	source->id = id;
	if (source->counters->len && scope_follows_tasks(scope))
		return error_usage(
			error,
			"--read needs --cgroup or -a, since a CPU's counters also count the tasks beside the target: give the program a cgroup, as `systemd-run --scope --unit=NAME COMMAND` does, and use --cgroup /system.slice/NAME.scope");
	if (!source->object && event_kind_is_probe(kind) &&
	    !probe_plan(source->spec, scope, &source->program_set, error))
		return FALSE;
	if (!source->object && event_kind_is_memory(kind))
		memory_plan(source->spec, scope, &source->program_set);
	if (!source->object && scope_follows_tasks(scope))
		plan_family(source, id, scope);
	if (source->woken)
		source->program_set.waits_of = source->woken->object;
	source->object = programs_load(programs, &source->program_set, id, error);
	return source->object != NULL;
}

gboolean source_start(Source *source, guint id, Programs *programs, Scope *scope, GError **error)
{
	if (!source_load(source, id, programs, scope, error))
		return FALSE;

	EventKind kind = source->spec->kind;
	struct bpf_object *object = source->object;

	if (event_kind_is_memory(kind)) {
		source->probe.object = object;
		return memory_start(&source->memory, source->spec, scope, &source->probe, error) &&
		       (!source->sampler ||
			sampler_start(source->sampler, object, "on_page_fault", scope, error));
	}
	if (event_kind_is_probe(kind)) {
		source->probe.object = object;
		return probe_start(source->spec, scope, &source->probe, error);
	}
	if (is_wait(kind))
		return start_waits(source, object, scope, error);
	if (!sampler_start(source->sampler, object, "on_perf_event", scope, error))
		return FALSE;
	source->event.precise = sampler_precise(source->sampler);
	return TRUE;
}

void source_stop(Source *source)
{
	if (source->sampler)
		sampler_stop(source->sampler);
	if (source->waits)
		waits_stop(source->waits);
	if (source->probe.object && event_kind_is_of_allocators(source->spec->kind))
		memory_stop(&source->probe);
	else
		hooks_detach(&source->probe);
}

void source_detach(Source *source)
{
	hooks_detach(&source->probe);
}

const Event *source_event(const Source *source)
{
	return &source->event;
}

EventKind source_kind(const Source *source)
{
	return source->spec->kind;
}

guint source_rate(const Source *source)
{
	return source->rate;
}

gboolean source_takes_wakers(const Source *source)
{
	return source->woken != NULL;
}

const AllocatorMethod *source_allocator_method(const Source *source)
{
	return &source->memory.origin;
}

const Hooks *source_hooks(const Source *source)
{
	return &source->probe;
}

void source_note_heap_source(Source *source, HeapSource kind)
{
	if (source->spec->kind == EVENT_KIND_ALLOC ||
	    (source->spec->kind == EVENT_KIND_HEAP && kind != HEAP_SOURCE_JAVA))
		source->memory.found |= 1U << kind;
}

Waits *source_waits(const Source *source)
{
	return source->waits;
}

guint64 source_cpu_period(const Source *source)
{
	const struct source_settings *settings = &source->program_set.settings;

	return settings->timer_is_partial ? 0 : settings->timer_period;
}

guint64 source_dither(Source *source)
{
	return source->sampler ? sampler_dither(source->sampler) : 0;
}

struct bpf_object *source_object(const Source *source)
{
	return source->object;
}

guint64 source_scale(Source *source, guint64 time, guint64 weight)
{
	return source->sampler ? sampler_scale(source->sampler, time, weight) : weight;
}

void source_add_tally(const Source *source, struct tally *sum)
{
	int cpus = libbpf_num_possible_cpus();
	g_autofree struct tally *each = g_new0(struct tally, cpus);
	guint64 missed = source->probe.object && !source->memory.origin.description
				 ? probe_missed(source->spec, &source->probe)
				 : 0;

	bpf_map_lookup_elem(bpf_object__find_map_fd_by_name(source->object, "tallies"), &source->id,
			    each);
	sum->taken += missed;
	sum->busy += missed;
	for (int cpu = 0; cpu < cpus; cpu++) {
		/* A waker becomes part of its wait's sample, so it counts only if it is lost. */
		sum->taken += each[cpu].taken + (source->woken ? each[cpu].ring_full : 0);
		sum->excluded += source->woken ? 0 : each[cpu].excluded;
		sum->ring_full += each[cpu].ring_full;
		sum->busy += each[cpu].busy;
		sum->thinned += each[cpu].thinned;
		sum->crowded += each[cpu].crowded;
		sum->throttled += each[cpu].throttled;
		sum->nanoseconds += each[cpu].nanoseconds;
		sum->shortened += each[cpu].shortened;
	}
}

char *source_describe(const Source *source)
{
	struct tally tally = {0};

	if (!source->memory.origin.description)
		return NULL;
	source_add_tally(source, &tally);
	return memory_describe(&source->memory, source->spec, &source->probe, tally.nanoseconds);
}

static const char *why_hardware_is_silent(struct reading totals)
{
	if (!totals.enabled)
		return "as the target did not run: record while it is busy";
	if (!totals.running)
		return "as others held all the counters: end other profilers, or set kernel.nmi_watchdog to 0";
	return "though the target ran, and in a virtual machine it may never: lower -c or raise -F if the event is rare, or else use cpu-clock";
}

char *source_explain_silence(Source *source)
{
	const EventSpec *spec = source->spec;
	const char *reason = "as the target did not cause it: record for longer, or lower -c";

	if (spec->kind == EVENT_KIND_CLOCK || spec->kind == EVENT_KIND_WALL || source->woken ||
	    source->memory.origin.has_no_probes || source->memory.found >> HEAP_SOURCE_GO & 1 ||
	    (source->waits && waits_has_found(source->waits)))
		return NULL;
	if (spec->kind == EVENT_KIND_HARDWARE)
		reason = why_hardware_is_silent(sampler_totals(source->sampler));
	else if (spec->kind == EVENT_KIND_RSS)
		reason = "as the target touched no new memory: record while it grows";
	else if (event_kind_is_memory(spec->kind) &&
		 (source->program_set.settings.filter == FILTER_FAMILY || source->memory.found))
		reason = "as it saw the target allocate next to nothing";
	else if (event_kind_is_memory(spec->kind))
		reason =
			"as it sees only Go, programs with otel_memory probes, such as those started with libsmolder-heap.so in LD_PRELOAD, and under alloc Java: -e rss sees any";
	else if (is_wait(spec->kind))
		reason = "as the target did not block: `wall` includes time on the CPU";
	else if (spec->kind == EVENT_KIND_UPROBE || spec->kind == EVENT_KIND_USDT)
		reason =
			"as the target did not get there: check that it maps this very file, and that the compiler has not inlined the calls";
	return g_strdup_printf("%s opened but never fired, %s", spec->name, reason);
}
