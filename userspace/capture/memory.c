#include "capture/memory.h"

#include <bpf/bpf.h>
#include <unistd.h>

#include "base/clock.h"
#include "bpf/memory_types.h"
#include "capture/allocator_points.h"
#include "capture/heap_source.h"
#include "capture/probe.h"

/* The kernel's work for one hit, in nanoseconds, which a program cannot time. */
#define PROBE_COST 1000
#define FAULT_COST 400

void memory_plan(const EventSpec *spec, const Scope *scope, ProgramSet *program_set)
{
	struct source_settings *settings = &program_set->settings;

	settings->keeps_ranges = spec->kind != EVENT_KIND_ALLOC;
	settings->page_shift = g_bit_storage(sysconf(_SC_PAGESIZE) - 1);
	if (spec->kind == EVENT_KIND_RSS) {
		program_set->programs = "on_page_fault on_oom_kill ";
		program_set->maps = "own_state own_regions ";
		return;
	}
	settings->probes_calls = scope_kind(scope) == TARGET_PIDS;
	program_set->programs = "on_allocator on_allocated on_oom_kill ";
	program_set->maps = "own_state own_sites own_calls own_blocks own_cgroup ";
	if (scope_kind(scope) == TARGET_CGROUP)
		settings->filter = FILTER_CGROUP;
}

gboolean memory_start(MemorySource *memory, const EventSpec *spec, const Scope *scope, Hooks *hooks,
		      GError **error)
{
	AllocatorRequest request = {spec->name, spec->kind == EVENT_KIND_HEAP, !memory->continuous,
				    memory->program};

	if (spec->kind != EVENT_KIND_RSS && !probe_confine(scope, hooks, error))
		return FALSE;
	if (memory->origin.description)
		return TRUE;
	if (spec->kind != EVENT_KIND_ALLOC && !hooks_attach(hooks, "on_oom_kill", error))
		return FALSE;
	if (spec->kind != EVENT_KIND_RSS)
		return allocators_attach(&request, scope, hooks, &memory->origin, error);
	memory->origin.description = "page faults";
	return TRUE;
}

void memory_stop(const Hooks *hooks)
{
	int sites = hooks_map(hooks, "own_sites");
	struct process_address site;

	while (!bpf_map_get_next_key(sites, NULL, &site) && !bpf_map_delete_elem(sites, &site))
		continue;
}

static char *name_sources(const MemorySource *memory)
{
	const char *names[HEAP_SOURCE_COUNT] = {
		[HEAP_SOURCE_PRELOAD] = memory->origin.description,
		[HEAP_SOURCE_PROBES] = by_probes.shown.description,
		[HEAP_SOURCE_JAVA] = by_tlabs.shown.description,
		[HEAP_SOURCE_GO] = by_buckets.shown.description,
	};
	GString *text = g_string_new(memory->found ? "" : memory->origin.description);

	for (guint i = 0; i < HEAP_SOURCE_COUNT; i++)
		if (memory->found >> i & 1)
			g_string_append_printf(text, "%s%s", text->len ? " and " : "", names[i]);
	return g_string_free(text, FALSE);
}

char *memory_describe(const MemorySource *memory, const EventSpec *spec, const Hooks *hooks,
		      guint64 sampling)
{
	g_autofree struct source_state *states = hooks_read_states(hooks);
	g_autofree char *sources = name_sources(memory);
	guint64 hits = 0;

	for (int cpu = 0; cpu < libbpf_num_possible_cpus(); cpu++)
		hits += states[cpu].hits;
	if (memory->origin.has_no_probes || (memory->found == 1U << HEAP_SOURCE_GO && !hits))
		return g_strdup_printf("%s came from %s, at no cost to the target", spec->name,
				       sources);

	guint64 cost = sampling + hits * (spec->kind == EVENT_KIND_RSS ? FAULT_COST : PROBE_COST);

	return g_strdup_printf("%s came from %s: %" G_GUINT64_FORMAT
			       " hits cost the target %s %.1f ms of CPU time",
			       spec->name, sources, hits,
			       memory->origin.probes_calls ? "at least" : "about",
			       (double)cost / MILLISECOND);
}
