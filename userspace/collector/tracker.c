#include "collector/tracker.h"

#include <poll.h>

#include "collector/go_heaps.h"
#include "collector/heap_finder.h"
#include "collector/jit_frames.h"
#include "collector/kernel_table.h"
#include "process/procfs.h"
#include "process/table.h"

#define MAX_READ_AHEAD 512
/* Further processes of the same programs are recognised in the kernel. */
#define MAX_LOOKED_AHEAD 32
#define LOOK_AHEAD_TIME SECOND
#define GO_LEAST_HANDLERS 48
#define CONTEXT_PAUSE SECOND

struct Tracker {
	const Services *services;
	ProcessTable *processes;
	Identities *identities;
	KernelTable *kernel;
	GHashTable *early; /* the processes that may have an urgent runtime yet to be attached */
	gboolean is_started;
	guint64 synced, event_gaps;
	guint32 kernel_epoch;
};

void tracker_publish(Tracker *tracker, Process *process)
{
	if (tracker->is_started)
		kernel_table_publish(tracker->kernel, process, tracker->synced);
}

static ProcessState *new_state(void)
{
	return g_new0(ProcessState, 1);
}

static void free_state(ProcessState *state)
{
	identity_clear(&state->identity);
	process_runtimes_clear(&state->runtimes);
	process_context_clear(&state->context);
	generator_free(state->generator);
	g_free(state->kernel_row);
	g_free(state);
}

static void on_forked(void *context, Process *parent, Process *child)
{
	const Services *services = ((Tracker *)context)->services;

	capture_note_fork(services->capture);
	process_runtimes_inherit(&child->state->runtimes, &parent->state->runtimes);
	child->state->heap_sight = parent->state->heap_sight;
	heap_finder_note_change(services->heap_finder, child);
	jit_frames_forked(services->jit, parent, child);
}

static void on_mapped(void *context, Process *process, const ProcessEvent *event)
{
	Tracker *tracker = context;
	const Services *services = tracker->services;
	const Mapping *mapping = space_after(process->space, event->start);
	gboolean is_file = mapping && mapping->object;

	if (is_file &&
	    runtime_finder_note_file(services->runtimes, &process->state->runtimes, mapping))
		g_hash_table_add(tracker->early, process_ref(process));
	if (is_file) {
		unseen_heaps_note_file(services->unseen_heaps, process, mapping);
		go_heaps_note_file(services->go_heaps, process, mapping);
		heap_finder_note_change(services->heap_finder, process);
	}
	/* The kernel may have other rules for these addresses. */
	if (mapping && (is_file || mapping->is_replacement) &&
	    kernel_table_touch(tracker->kernel, process))
		tracker_publish(tracker, process);
	jit_frames_mapped(services->jit, process, event);
}

static void review_heap(void *tracker, Process *process)
{
	unseen_heaps_review(((Tracker *)tracker)->services->unseen_heaps, process);
}

static void on_outdated(void *context, Process *process)
{
	review_heap(context, process);
	heap_finder_note_outdated(((Tracker *)context)->services->heap_finder, process);
	kernel_table_withdraw(((Tracker *)context)->kernel, process);
}

Tracker *tracker_new(const Services *services)
{
	Tracker *tracker = g_new0(Tracker, 1);
	ProcessObserver observer = {new_state, free_state,  on_forked,
				    on_mapped, on_outdated, tracker};

	tracker->services = services;
	tracker->processes =
		process_table_new(services->objects, services->clocks, services->guard, observer);
	tracker->identities = identities_new(services->config, services->clocks);
	tracker->kernel = kernel_table_new(services->capture);
	tracker->early = g_hash_table_new_full(NULL, NULL, (GDestroyNotify)process_unref, NULL);
	return tracker;
}

void tracker_free(Tracker *tracker)
{
	if (!tracker)
		return;
	kernel_table_free(tracker->kernel);
	g_hash_table_unref(tracker->early);
	process_table_free(tracker->processes);
	identities_free(tracker->identities);
	g_free(tracker);
}

static void apply_event(void *context, const ProcessEvent *event)
{
	Tracker *tracker = context;

	tracker->synced = MAX(tracker->synced, event->time);
	if (event->kind == KERNEL_CODE_LOADED || event->kind == KERNEL_CODE_UNLOADED) {
		kernel_names_note(tracker->services->kernel_names, event->start,
				  event->end - event->start, event->path,
				  event->kind == KERNEL_CODE_LOADED, event->time);
		tracker->kernel_epoch++;
	}
	tracker->event_gaps += event->kind == PROCESS_EVENTS_LOST;
	process_table_apply(tracker->processes, event);
}

guint64 tracker_sync(Tracker *tracker)
{
	guint64 now = clocks_now(tracker->services->clocks);

	capture_read_events(tracker->services->capture, now, apply_event, tracker);
	return tracker->synced = now;
}

guint64 tracker_time(const Tracker *tracker)
{
	return tracker->synced;
}

guint32 tracker_kernel_epoch(const Tracker *tracker)
{
	return tracker->kernel_epoch;
}

/* /proc can show changes whose events are still on their way. */
static void catch_up_with_scans(Tracker *tracker)
{
	if (process_table_scanned(tracker->processes) > tracker->synced)
		tracker_sync(tracker);
}

Process *tracker_find(Tracker *tracker, pid_t pid, guint64 time, const struct process_stamp *stamp)
{
	if (time > tracker->synced)
		tracker_sync(tracker);

	Process *process = process_table_find(tracker->processes, pid, time, stamp);

	catch_up_with_scans(tracker);
	return process;
}

void tracker_rescan(Tracker *tracker, Process *process)
{
	process_table_scan(tracker->processes, process);
	catch_up_with_scans(tracker);
}

Process *tracker_admit(Tracker *tracker, const struct sample_record *record)
{
	gboolean has_user = record->stop != WALK_NO_USER_STACK && record->pid;
	Process *process = tracker_find(tracker, (pid_t)record->pid, record->time,
					has_user ? &record->stamp : NULL);
	Identity *identity = &process->state->identity;
	Admission before = identity->admission;

	identities_update(tracker->identities, identity, process, record);
	/* A process that lives only briefly is not worth the search. */
	if (identity->admission == ADMISSION_YES && has_user &&
	    record->time > process->born + CONTEXT_PAUSE &&
	    runtime_finder_wants(tracker->services->runtimes, RUNTIME_OTEL))
		process_context_refresh(&process->state->context, process, tracker->synced,
					CONTEXT_PAUSE);
	identities_rename(tracker->identities, identity, process, process->state->context.service);
	/* It may have been out of our sight for a while. */
	if (identity->has_moved && has_user)
		tracker_rescan(tracker, process);
	if (identity->admission != ADMISSION_YES) {
		if (has_user)
			tracker_publish(tracker, process);
		return NULL;
	}

	gboolean is_listed = kernel_table_touch(tracker->kernel, process);

	if (has_user && (jit_frames_sampled(tracker->services->jit, process, record) ||
			 identity->has_moved || (before != ADMISSION_YES && is_listed)))
		tracker_publish(tracker, process);
	return process;
}

ProcessLabels *tracker_label_now(Tracker *tracker, Process *process, const char *cgroups)
{
	ProcessContext *context = &process->state->context;
	ProcessLabels *labels =
		identities_label_now(tracker->identities, process, cgroups, context->service);

	if (!labels || !runtime_finder_wants(tracker->services->runtimes, RUNTIME_OTEL))
		return labels;
	process_context_refresh(context, process, tracker->synced, CONTEXT_PAUSE);
	if (!context->service)
		return labels;
	process_labels_unref(labels);
	return identities_label_now(tracker->identities, process, cgroups, context->service);
}

static RuntimeSearch search(Tracker *tracker, Process *process, SearchDepth depth)
{
	const Services *services = tracker->services;
	ProcessRuntimes *runtimes = &process->state->runtimes;
	RuntimeSearch found = runtime_finder_search(services->runtimes, process, runtimes, depth,
						    tracker->synced);

	if (!found.has_news)
		return found;
	/* The kernel cannot find these by itself, so after a lull its labels would be missed. */
	process->is_kept |= process_runtimes_has(runtimes, RUNTIME_GO) == ANSWER_READY ||
			    process_runtimes_has(runtimes, RUNTIME_OTEL) == ANSWER_READY;
	tracker_publish(tracker, process);
	return found;
}

gboolean tracker_is_ready(Tracker *tracker, Process *process)
{
	if (!process_is_known(process) && !process_is_stalled(process))
		tracker_rescan(tracker, process);
	return !process_is_stalled(process) && !search(tracker, process, SEARCH_ALL).is_pending &&
	       !process_is_stalled(process);
}

static gboolean is_admitted(const Tracker *tracker, const Process *process)
{
	const Identity *identity = &process->state->identity;

	return identity->labels ? identity->admission == ADMISSION_YES
				: identities_admit_now(tracker->identities, process);
}

gboolean tracker_attach_early(Tracker *tracker)
{
	const Services *services = tracker->services;
	gboolean is_due = FALSE;
	GHashTableIter iterator;
	Process *process;

	g_hash_table_iter_init(&iterator, tracker->early);
	while (g_hash_table_iter_next(&iterator, (void **)&process, NULL)) {
		RuntimeSearch found = search(tracker, process, SEARCH_FILES);

		/* Nothing is read of a process that the rules leave out. */
		if (found.is_unattached && !process->ended && is_admitted(tracker, process))
			found = search(tracker, process, SEARCH_URGENT);
		is_due |= found.is_starting;
		if (!found.is_pending && !found.is_starting)
			g_hash_table_iter_remove(&iterator);
	}
	capture_add_walkers(services->capture, runtime_finder_seen(services->runtimes));
	return is_due;
}

static gboolean has_urgent(guint32 runtimes)
{
	for (guint kind = RUNTIME_NONE + 1; kind < RUNTIME_KIND_COUNT; kind++)
		if (runtimes >> kind & 1 && runtime_of(kind)->is_urgent)
			return TRUE;
	return FALSE;
}

/* That takes longer than an interpreter does to start. Any question does it. */
static void start_worker(Objects *objects)
{
	Object *vdso = objects_open_vdso(objects);

	object_address(vdso, 0, &(guint64){0});
	object_unref(vdso);
}

/* Go's runtime has a handler for nearly every signal, which hardly any other program has. */
static gboolean looks_like_go(pid_t pid)
{
	g_autofree char *status = procfs_read(pid, "status");
	const char *caught = status ? strstr(status, "\nSigCgt:") : NULL;

	return caught && __builtin_popcountll(g_ascii_strtoull(strchr(caught, ':') + 1, NULL,
							       16)) >= GO_LEAST_HANDLERS;
}

/* A program's name says nothing of this. It is a hint, and its files will tell. */
static gboolean may_have_labels(const Services *services, pid_t pid)
{
	return (runtime_finder_wants(services->runtimes, RUNTIME_GO) && looks_like_go(pid)) ||
	       (runtime_finder_wants(services->runtimes, RUNTIME_OTEL) &&
		process_context_find(services->guard, pid, pid));
}

guint32 tracker_look_ahead(Tracker *tracker)
{
	const Services *services = tracker->services;
	g_autoptr(GArray) pids = capture_processes(services->capture);
	guint32 likely =
		runtime_finder_guess(services->runtimes, services->config->target.command_text);
	gboolean is_chosen = services->config->target.kind == TARGET_PIDS;
	/* A process that exits just after its first samples cannot be read then. */
	gboolean is_recorded = services->config->target.kind == TARGET_CGROUP &&
			       services->config->use == COLLECTOR_RECORDING;
	guint64 now = tracker->synced = clocks_now(services->clocks);

	for (guint i = 0, count = 0, labelled = 0; i < pids->len; i++) {
		pid_t pid = g_array_index(pids, pid_t, i);
		g_autofree char *program = procfs_executable(pid);
		guint32 guess = runtime_finder_guess(services->runtimes,
						     program ? strrchr(program, '/') : NULL);

		likely |= guess;
		if (is_chosen || (is_recorded && i < MAX_READ_AHEAD) ||
		    (has_urgent(guess) && count++ < MAX_LOOKED_AHEAD) ||
		    (program && labelled < MAX_READ_AHEAD &&
		     clocks_now(services->clocks) < now + LOOK_AHEAD_TIME / 2 &&
		     may_have_labels(services, pid) && ++labelled))
			process_table_scan(tracker->processes,
					   process_table_find(tracker->processes, pid, now, NULL));
	}
	if (has_urgent(likely) || capture_is_unbounded(services->capture))
		start_worker(services->objects);
	for (; tracker->synced < now + LOOK_AHEAD_TIME;
	     tracker->synced = clocks_now(services->clocks)) {
		tracker_attach_early(tracker);
		objects_flush(services->objects);
		if (!objects_are_busy(services->objects))
			break;
		poll(&(struct pollfd){objects_fd(services->objects), POLLIN, 0}, 1,
		     LOOK_AHEAD_TIME / MILLISECOND / 10);
		objects_dispatch(services->objects);
	}
	tracker->synced = 0; /* no event has been applied yet */
	return likely | runtime_finder_seen(services->runtimes);
}

/* Before a runtime is attached, the kernel would step its code as if it were nobody's. */
static void publish_if_attached(void *tracker, Process *process)
{
	const ProcessRuntimes *runtimes = &process->state->runtimes;
	gboolean is_attached = FALSE;

	for (guint i = 0; i < runtimes->count; i++)
		is_attached |= runtimes->each[i]->progress == ATTACH_DONE;
	if (is_attached)
		tracker_publish(tracker, process);
}

void tracker_start(Tracker *tracker)
{
	tracker->is_started = TRUE;
	process_table_each(tracker->processes, publish_if_attached, tracker);
}

void tracker_stop(Tracker *tracker)
{
	process_table_each(tracker->processes, review_heap, tracker);
}

void tracker_tidy(Tracker *tracker, guint64 settled)
{
	process_table_tidy(tracker->processes, settled);
}

void tracker_shed(Tracker *tracker)
{
	process_table_shed(tracker->processes);
}

TrackerCounts tracker_counts(const Tracker *tracker)
{
	return (TrackerCounts){process_table_length(tracker->processes),
			       kernel_table_length(tracker->kernel),
			       kernel_table_evictions(tracker->kernel), tracker->event_gaps};
}
