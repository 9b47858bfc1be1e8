#include "collector/heap_finder.h"

#include "collector/go_heaps.h"
#include "collector/heap_probes.h"
#include "collector/tracker.h"
#include "process/procfs.h"
#include "process/table.h"

/* No event tells of a process that moves into the target, so the target is listed now and then. */
#define TICKS_A_LISTING 10
#define PAUSE_A_PROCESS (2 * MILLISECOND)
/* Each takes a reading of its mappings, and questions about its files. */
#define LISTED_A_TICK 128
#define MAX_WAITING 512

struct HeapFinder {
	const Services *services;
	gboolean is_wanted;
	GHashTable *members; /* the target's pids, at the last listing */
	gboolean is_fresh;   /* that was in this turn of the loop */
	GHashTable *seen;    /* those of them that events will tell any news of */
	GArray *unseen;	     /* the others, until their turn */
	GHashTable *waiting; /* the processes whose files are to be looked at */
	guint64 listing_due;
};

HeapFinder *heap_finder_new(const Services *services)
{
	HeapFinder *finder = g_new0(HeapFinder, 1);

	finder->services = services;
	for (guint id = 0; id < capture_source_count(services->capture); id++)
		finder->is_wanted |= capture_traits(services->capture, id).is_of_allocators &&
				     !target_is_family(&services->config->target);
	finder->members = g_hash_table_new(NULL, NULL);
	finder->seen = g_hash_table_new(NULL, NULL);
	finder->unseen = g_array_new(FALSE, FALSE, sizeof(pid_t));
	finder->waiting = g_hash_table_new_full(NULL, NULL, (GDestroyNotify)process_unref, NULL);
	return finder;
}

void heap_finder_free(HeapFinder *finder)
{
	if (!finder)
		return;
	g_hash_table_unref(finder->members);
	g_hash_table_unref(finder->seen);
	g_array_unref(finder->unseen);
	g_hash_table_unref(finder->waiting);
	g_free(finder);
}

void heap_finder_note_change(HeapFinder *finder, Process *process)
{
	if (finder->is_wanted)
		g_hash_table_add(finder->waiting, process_ref(process));
}

static void look_again(HeapFinder *finder, const Process *process)
{
	g_hash_table_remove(finder->seen, GINT_TO_POINTER(process->pid));
}

void heap_finder_note_outdated(HeapFinder *finder, Process *process)
{
	if (finder->is_wanted && (!process->ended || g_hash_table_remove(finder->waiting, process)))
		look_again(finder, process);
}

static gboolean has_left(void *pid, G_GNUC_UNUSED void *value, void *members)
{
	return !g_hash_table_contains(members, pid);
}

static void list_target(HeapFinder *finder)
{
	g_autoptr(GArray) pids = capture_processes(finder->services->capture);

	g_hash_table_remove_all(finder->members);
	for (guint i = 0; i < pids->len; i++)
		g_hash_table_add(finder->members, GINT_TO_POINTER(g_array_index(pids, pid_t, i)));
	g_hash_table_foreach_remove(finder->seen, has_left, finder->members);
	finder->is_fresh = TRUE;
}

static void list_unseen(HeapFinder *finder, guint64 now)
{
	GHashTableIter iterator;
	void *pid;

	list_target(finder);
	g_hash_table_iter_init(&iterator, finder->members);
	while (g_hash_table_iter_next(&iterator, &pid, NULL))
		if (!g_hash_table_contains(finder->seen, pid))
			g_array_append_vals(finder->unseen, &(pid_t){GPOINTER_TO_INT(pid)}, 1);
	finder->listing_due = now + MAX(TICKS_A_LISTING * finder->services->policy.tick,
					PAUSE_A_PROCESS * g_hash_table_size(finder->members));
}

static void take_unseen(HeapFinder *finder)
{
	Tracker *tracker = finder->services->tracker;
	GArray *unseen = finder->unseen;

	for (guint count = 0; unseen->len && count < LISTED_A_TICK &&
			      g_hash_table_size(finder->waiting) < MAX_WAITING;
	     g_array_set_size(unseen, unseen->len - 1)) {
		pid_t pid = g_array_index(unseen, pid_t, unseen->len - 1);

		g_hash_table_add(finder->seen, GINT_TO_POINTER(pid));
		if (!procfs_live_thread(pid)) /* a kernel thread has no memory */
			continue;
		heap_finder_note_change(finder,
					tracker_find(tracker, pid, tracker_time(tracker), NULL));
		count++;
	}
}

/* ANSWER_READY once all of its files have been looked at. */
static Answer examine(HeapFinder *finder, Process *process)
{
	const Services *services = finder->services;

	if (!process->ended && !process_is_known(process))
		tracker_rescan(services->tracker, process);
	if (process->ended || !process_is_known(process))
		return ANSWER_FAILED;

	Answer probed = heap_probes_examine(services->heap_probes, process);
	gboolean is_pending = probed == ANSWER_PENDING, has_failed = probed == ANSWER_FAILED;

	for (const Mapping *at = space_after(process->space, 0); at;
	     at = space_after(process->space, at->end)) {
		if (!at->object || at->in_memory)
			continue;

		Answer answer = object_go(at->object, &(GoProgram){0});

		if (answer == ANSWER_READY)
			go_heaps_add(services->go_heaps, process, at);
		is_pending |= answer == ANSWER_PENDING;
		has_failed |= answer == ANSWER_FAILED;
	}
	return is_pending ? ANSWER_PENDING : has_failed ? ANSWER_FAILED : ANSWER_READY;
}

/* Most processes live too briefly to be worth it. */
static void examine_waiting(HeapFinder *finder, guint64 born_by)
{
	/* Examining one applies events, which change the set. */
	g_autoptr(GList) keys = g_hash_table_get_keys(finder->waiting);

	for (const GList *link = keys; link; link = link->next)
		process_ref(link->data);
	for (const GList *link = keys; link; link = link->next) {
		Process *process = link->data;
		Answer answer = process->born > born_by ? ANSWER_PENDING : examine(finder, process);

		if (answer == ANSWER_FAILED)
			look_again(finder, process);
		if (answer != ANSWER_PENDING)
			g_hash_table_remove(finder->waiting, process);
		process_unref(process);
	}
}

gboolean heap_finder_search(HeapFinder *finder, gboolean is_tick, gboolean is_last)
{
	const Services *services = finder->services;

	if (!finder->is_wanted)
		return FALSE;

	guint64 now = clocks_now(services->clocks);

	finder->is_fresh = FALSE;
	if (is_tick && !finder->unseen->len && (is_last || now >= finder->listing_due))
		list_unseen(finder, now);
	if (is_tick || is_last)
		take_unseen(finder);
	examine_waiting(finder, is_last ? G_MAXUINT64 : now - services->policy.tick / 2);
	return finder->unseen->len || g_hash_table_size(finder->waiting);
}

void vetting_clear(Vetting *vetting)
{
	g_clear_pointer(&vetting->cgroups, g_free);
	g_clear_pointer(&vetting->labels, process_labels_unref);
}

static gboolean is_in_target(HeapFinder *finder, const Process *process, gboolean has_moved)
{
	if (finder->services->config->target.kind != TARGET_CGROUP)
		return TRUE;
	if (has_moved && !finder->is_fresh)
		list_target(finder);
	return g_hash_table_contains(finder->members, GINT_TO_POINTER(process->pid));
}

Standing heap_finder_vet(HeapFinder *finder, Process *process, Vetting *vetting)
{
	g_autofree char *cgroups = process->ended ? NULL : procfs_read(process->thread, "cgroup");

	if (!cgroups || !is_in_target(finder, process, g_strcmp0(cgroups, vetting->cgroups) != 0)) {
		/* No event will say what becomes of it. */
		process->is_kept = FALSE;
		look_again(finder, process);
		vetting_clear(vetting);
		return STANDING_GONE;
	}

	ProcessLabels *labels = tracker_label_now(finder->services->tracker, process, cgroups);

	process->is_kept = TRUE;
	vetting_clear(vetting);
	*vetting = (Vetting){g_steal_pointer(&cgroups), labels};
	return labels ? STANDING_ADMITTED : STANDING_EXCLUDED;
}
