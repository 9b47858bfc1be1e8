/* capture/capture.h and the clock, from the script. */
#include "tests/unit/scripted/script.h"

/* Most of these have no use for their arguments. */
#pragma GCC diagnostic ignored "-Wunused-parameter"

// NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's name
guint64 __wrap_clocks_now(const Clocks *clocks)
{
	return script.now;
}

Capture *capture_new(const CaptureConfig *config, GError **error)
{
	return (Capture *)&script;
}

void capture_free(Capture *capture)
{
}

GArray *capture_processes(const Capture *capture)
{
	return g_array_new(FALSE, FALSE, sizeof(pid_t));
}

void capture_add_walkers(Capture *capture, guint32 runtimes)
{
	script.walkers |= runtimes;
}

gboolean capture_load(Capture *capture, GError **error)
{
	return TRUE;
}

gboolean capture_start(Capture *capture, GError **error)
{
	return TRUE;
}

guint capture_source_count(const Capture *capture)
{
	return 2;
}

gboolean capture_is_boost(const Capture *capture, guint source)
{
	return FALSE;
}

const Event *capture_event(const Capture *capture, guint source)
{
	static const Event events[] = {{EVENT_CPU_CLOCK, "cpu", .unit = "nanoseconds"},
				       {"off-cpu", "off_cpu", .unit = "nanoseconds"}};

	return &events[source];
}

SourceTraits capture_traits(const Capture *capture, guint source)
{
	return (SourceTraits){.is_wait = source == 1};
}

guint64 capture_weigh(const Capture *capture, const struct sample_record *record)
{
	return record->weight;
}

gboolean capture_is_unbounded(const Capture *capture)
{
	return FALSE;
}

guint capture_boost(Capture *capture, guint hz, GError **error)
{
	return 0;
}

void capture_end_boost(Capture *capture, guint source)
{
}

gboolean capture_drain(Capture *capture, RecordTaker *take, void *context)
{
	for (GByteArray *record; (record = g_queue_pop_head(&script.records));) {
		take(context, record->data, record->len);
		g_byte_array_unref(record);
	}
	return TRUE;
}

void capture_read_events(Capture *capture, guint64 now,
			 void (*apply)(void *context, const ProcessEvent *event), void *context)
{
	for (ProcessEvent *event; (event = g_queue_pop_head(&script.events));) {
		apply(context, event);
		g_free(event);
	}
}

gboolean capture_has_events(const Capture *capture)
{
	return script.events.length > 0;
}

gboolean capture_events_were_crowded(Capture *capture)
{
	return FALSE;
}

void capture_find_waits(Capture *capture, guint source, StallGuard *guard, WaitTaker take,
			void *context)
{
}

gboolean capture_wait_is_open(const Capture *capture, guint source, const struct wait_id *wait)
{
	return wait->since == script.open_wait;
}

guint capture_process_room(const Capture *capture)
{
	return script.process_room;
}

gboolean capture_put_process(Capture *capture, pid_t pid, const struct process_entry *entry)
{
	g_free(script.entries[pid]);
	script.entries[pid] = g_memdup2(entry, sizeof(*entry));
	return TRUE;
}

void capture_remove_process(Capture *capture, pid_t pid)
{
	g_clear_pointer(&script.entries[pid], g_free);
}

const struct unwind_rule *capture_find_rule(const Capture *capture, guint32 object, guint64 offset)
{
	return g_hash_table_lookup(script.chunks, GUINT_TO_POINTER(object));
}

void capture_add_rules(Capture *capture, guint32 object, guint32 number, const RuleChunk *chunk)
{
	static const struct unwind_rule none;

	g_hash_table_insert(script.chunks, GUINT_TO_POINTER(object),
			    (void *)(chunk ? chunk->rules : &none));
}

MethodProbe *capture_probe_methods(const Capture *capture, pid_t pid, const char *library,
				   const UsdtSite *site, GError **error)
{
	return NULL;
}

int capture_cgroup_fd(const Capture *capture)
{
	return -1;
}

void capture_follow_cgroup(Capture *capture, guint64 now)
{
}

void capture_tidy(Capture *capture, guint64 now)
{
}

void capture_note_fork(Capture *capture)
{
}

Answer capture_find_heap_sites(const Capture *capture, const Process *process, HeapSites *found)
{
	return ANSWER_NONE;
}

ProcessProbes *capture_probe_process(Capture *capture, pid_t pid, pid_t thread, GArray *sites)
{
	return NULL;
}

void capture_unprobe_process(Capture *capture, ProcessProbes *probes)
{
}

ProbesState capture_probes_state(const ProcessProbes *probes)
{
	return PROBES_FAILED;
}

void capture_note_heap_source(Capture *capture, HeapSource kind)
{
}

const char *capture_problem(const Capture *capture)
{
	return NULL;
}

void capture_stop(Capture *capture)
{
}

void capture_finish_heaps(Capture *capture)
{
}

struct tally capture_tally(const Capture *capture)
{
	return (struct tally){.taken = script.taken};
}

Coverage capture_coverage(const Capture *capture)
{
	return (Coverage){0};
}

CaptureUsage capture_usage(const Capture *capture)
{
	return (CaptureUsage){0};
}
