/* The calls of capture.h that one of its parts answers. */
#include <bpf/bpf.h>

#include "capture/parts.h"
#include "process/procfs.h"

GArray *capture_processes(const Capture *capture)
{
	const Scope *scope = capture_scope(capture);

	if (scope_kind(scope) == TARGET_COMMAND)
		return g_array_new(FALSE, FALSE, sizeof(pid_t));
	if (scope_kind(scope) == TARGET_PIDS)
		return g_array_copy((GArray *)scope_pids(scope));

	GArray *pids = procfs_processes();
	g_autoptr(GHashTable) threads = scope_cgroup(scope) ? scope_threads(scope) : NULL;

	for (guint i = threads ? pids->len : 0; i-- > 0;)
		if (!g_hash_table_contains(threads, GINT_TO_POINTER(g_array_index(pids, pid_t, i))))
			g_array_remove_index(pids, i);
	return pids;
}

void capture_add_walkers(Capture *capture, guint32 runtimes)
{
	programs_add_walkers(capture_programs(capture), runtimes);
}

SourceTraits capture_traits(const Capture *capture, guint source)
{
	const Source *found = capture_source(capture, source);

	if (!found)
		return (SourceTraits){0};
	return (SourceTraits){
		.is_wait = source_waits(found) != NULL,
		.has_hooks = source_kind(found) != EVENT_KIND_CLOCK &&
			     source_kind(found) != EVENT_KIND_HARDWARE,
		.has_wakers = source_kind(found) == EVENT_KIND_WAKEUP,
		.is_gauge = source_event(found)->is_gauge,
		.is_resident = source_kind(found) == EVENT_KIND_RSS,
		.is_of_allocators = event_kind_is_of_allocators(source_kind(found)),
		.sees_java = source_allocator_method(found)->sees_java,
		.misses_new = source_allocator_method(found)->misses_new,
		.is_waker = source_takes_wakers(found),
	};
}

guint64 capture_weigh(const Capture *capture, const struct sample_record *record)
{
	Source *source = capture_source(capture, record->source);

	return source ? source_scale(source, record->time, record->weight) : record->weight;
}

void capture_read_events(Capture *capture, guint64 now,
			 void (*apply)(void *context, const ProcessEvent *event), void *context)
{
	sideband_read(capture_sideband(capture), now, apply, context);
}

gboolean capture_has_events(const Capture *capture)
{
	return sideband_has_news(capture_sideband(capture));
}

gboolean capture_events_were_crowded(Capture *capture)
{
	return sideband_was_crowded(capture_sideband(capture));
}

void capture_find_waits(Capture *capture, guint source, StallGuard *guard, WaitTaker take,
			void *context)
{
	Waits *waits = source_waits(capture_source(capture, source));

	if (waits)
		waits_find(waits, guard, take, context);
}

gboolean capture_wait_is_open(const Capture *capture, guint source, const struct wait_id *wait)
{
	return waits_is_open(source_waits(capture_source(capture, source)), wait);
}

guint capture_process_room(const Capture *capture)
{
	return programs_sizes(capture_programs(capture)).processes;
}

gboolean capture_put_process(Capture *capture, pid_t pid, const struct process_entry *entry)
{
	return !bpf_map_update_elem(programs_map(capture_programs(capture), "processes"), &pid,
				    entry, BPF_ANY);
}

void capture_remove_process(Capture *capture, pid_t pid)
{
	bpf_map_delete_elem(programs_map(capture_programs(capture), "processes"), &pid);
}

const struct unwind_rule *capture_find_rule(const Capture *capture, guint32 object, guint64 offset)
{
	return rule_cache_find(capture_rules(capture), object, offset);
}

void capture_add_rules(Capture *capture, guint32 object, guint32 number, const RuleChunk *chunk)
{
	rule_cache_add(capture_rules(capture), object, number, chunk);
}

MethodProbe *capture_probe_methods(const Capture *capture, pid_t pid, const char *library,
				   const UsdtSite *site, GError **error)
{
	return method_probe_new(capture_programs(capture), pid, library, site, error);
}

static const Hooks *hooks_of(const Capture *capture, EventKind kind)
{
	for (guint id = 0; id < capture_source_count(capture); id++)
		if (source_kind(capture_source(capture, id)) == kind)
			return source_hooks(capture_source(capture, id));
	return NULL;
}

ProcessProbes *capture_probe_process(Capture *capture, pid_t pid, pid_t thread, GArray *sites)
{
	Prober **prober = capture_prober(capture);

	*prober = *prober
			  ?: prober_new(hooks_of(capture, EVENT_KIND_ALLOC),
					hooks_of(capture, EVENT_KIND_HEAP));
	return prober_add(*prober, pid, thread, sites);
}

void capture_unprobe_process(Capture *capture, ProcessProbes *probes)
{
	prober_remove(*capture_prober(capture), probes);
}

ProbesState capture_probes_state(const ProcessProbes *probes)
{
	return process_probes_state(probes);
}

void capture_note_heap_source(Capture *capture, HeapSource kind)
{
	for (guint id = 0; id < capture_source_count(capture); id++)
		if (!scope_follows_tasks(capture_scope(capture)))
			source_note_heap_source(capture_source(capture, id), kind);
}

CaptureUsage capture_usage(const Capture *capture)
{
	const RuleCache *rules = capture_rules(capture);

	return (CaptureUsage){programs_map_bytes(capture_programs(capture)) +
				      sideband_bytes(capture_sideband(capture)),
			      rule_cache_evictions(rules), rule_cache_length(rules)};
}
