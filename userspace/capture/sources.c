#include "capture/sources.h"

#include "base/clock.h"
#include "base/error.h"
#include "capture/cpus.h"

#define RATE_LIMIT_FILE "/proc/sys/kernel/perf_event_max_sample_rate"
/* The kernel lets no timer event run faster. */
#define TIMER_RATE_LIMIT 100000U
/* What the ring is sized for, when an event has no bound on its rate. */
#define UNBOUNDED_RATE 100000
#define RECORDING_SPARE_SLOTS 64
#define CONTINUOUS_SPARE_SLOTS 4
/* Until the rules are in, each hit brings a copy of its stack, and none may be left out. */
#define EXACT_PROBE_RING_BYTES (64U << 20)

guint sources_rate_limit(void)
{
	g_autofree char *text = NULL;

	g_file_get_contents(RATE_LIMIT_FILE, &text, NULL, NULL);
	return text ? CLAMP(g_ascii_strtoull(text, NULL, 10), 1, TIMER_RATE_LIMIT)
		    : TIMER_RATE_LIMIT;
}

static gboolean add_source(SourceSet *sources, Source *source, GError **error)
{
	if (sources->count == MAX_SOURCES - MAX_BOOSTS) {
		source_free(source);
		return error_usage(
			error,
			"at most %d events can be sampled at once, and wall and wakeup are two each",
			MAX_SOURCES - MAX_BOOSTS);
	}
	sources->each[sources->count++] = source;
	return TRUE;
}

static gboolean add_event(SourceSet *sources, const char *name, const SourceConfig *config,
			  GError **error)
{
	g_autoptr(Source) source = source_new(name, config, error);

	for (guint id = 0; source && id < sources->count; id++)
		if (g_str_equal(source_event(sources->each[id])->name, source_event(source)->name))
			return error_usage(error, "the event %s is given twice", name);
	if (source && source_kind(source) == EVENT_KIND_WALL &&
	    !add_source(sources, source_new_on_cpu(source, config), error))
		return FALSE;

	const Source *added = source;

	return source && add_source(sources, g_steal_pointer(&source), error) &&
	       (source_kind(added) != EVENT_KIND_WAKEUP ||
		add_source(sources, source_new_of_wakers(added, config), error));
}

gboolean sources_choose(SourceSet *sources, const CaptureConfig *wanted, GError **error)
{
	char *fallback[] = {EVENT_CPU_CLOCK, NULL};
	Sampling sampling = *wanted->sampling;
	guint limit = sources_rate_limit();
	SourceConfig config = {&sampling, SECOND / limit, wanted->continuous,
			       target_is_family(wanted->target), wanted->target->program};
	gboolean has_counters = FALSE;

	sources->is_too_fast = !sampling.period && sampling.hz > limit;
	sampling.hz = MIN(sampling.hz, limit);
	for (char **name = sampling.events && *sampling.events ? sampling.events : fallback; *name;
	     name++)
		if (!add_event(sources, *name, &config, error))
			return FALSE;
	for (guint id = 0; id < sources->count; id++) {
		has_counters |= source_event(sources->each[id])->counter_count != 0;
		sources->is_too_fast |= source_kind(sources->each[id]) == EVENT_KIND_CLOCK &&
					sampling.period && sampling.period < config.least_interval;
	}
	if (sampling.read && !has_counters)
		return error_usage(
			error,
			"--read needs a hardware or software event to be read with: add -e cpu-clock");
	return TRUE;
}

MapSizes sources_map_sizes(const SourceSet *sources, const CaptureConfig *config)
{
	g_autoptr(GArray) cpus = cpus_list("online");
	gboolean has_probes = FALSE, has_exact_probes = FALSE;
	guint rate = 0;

	for (guint id = 0; id < sources->count; id++) {
		const Source *source = sources->each[id];

		rate += config->continuous ? config->sampling->hz : source_rate(source) ?: UNBOUNDED_RATE;
		has_probes |= event_kind_is_probe(source_kind(source)) ||
			      event_kind_is_of_allocators(source_kind(source));
		has_exact_probes |=
			event_kind_is_probe(source_kind(source)) && !source_rate(source);
	}

	MapSizes sizes = programs_choose_sizes(cpus->len, rate, config->budget);

	sizes.family_blocks = target_is_family(config->target) ? FAMILY_BLOCKS : 0;
	if (has_exact_probes)
		sizes.ring_bytes = MAX(sizes.ring_bytes, EXACT_PROBE_RING_BYTES);
	if (has_probes)
		sizes.spare_slots =
			config->continuous ? CONTINUOUS_SPARE_SLOTS : RECORDING_SPARE_SLOTS;
	return sizes;
}
