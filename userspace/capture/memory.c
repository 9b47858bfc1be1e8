#include "capture/memory.h"

#include <unistd.h>

#include "base/clock.h"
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
	static const AllocatorMethod faults = {.description = "page faults"};
	AllocatorRequest request = {spec->name, spec->kind == EVENT_KIND_HEAP, !memory->continuous,
				    memory->program};

	if (spec->kind != EVENT_KIND_RSS && !probe_confine(scope, hooks, error))
		return FALSE;
	if (memory->origin)
		return TRUE;
	if (spec->kind != EVENT_KIND_ALLOC && !hooks_attach(hooks, "on_oom_kill", error))
		return FALSE;
	memory->origin = spec->kind == EVENT_KIND_RSS
				 ? &faults
				 : allocators_attach(&request, scope, hooks, error);
	return memory->origin != NULL;
}

char *memory_describe(const MemorySource *memory, const EventSpec *spec, const Hooks *hooks,
		      guint64 sampling)
{
	g_autofree struct source_state *states = hooks_read_states(hooks);
	guint64 hits = 0;

	if (memory->origin->has_no_probes)
		return g_strdup_printf("%s came from %s, at no cost to the target", spec->name,
				       memory->origin->description);
	for (int cpu = 0; cpu < libbpf_num_possible_cpus(); cpu++)
		hits += states[cpu].hits;

	guint64 cost = sampling + hits * (spec->kind == EVENT_KIND_RSS ? FAULT_COST : PROBE_COST);

	return g_strdup_printf("%s came from %s: %" G_GUINT64_FORMAT
			       " hits cost the target about %.1f ms of CPU time",
			       spec->name, memory->origin->description, hits,
			       (double)cost / MILLISECOND);
}
