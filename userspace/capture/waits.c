#include "capture/waits.h"

#include <bpf/bpf.h>
#include <errno.h>

#include "base/error.h"
#include "base/fd.h"

/* The most that any CPU's code keeps below the stack pointer. */
#define LARGEST_RED_ZONE 512

struct Waits {
	Hooks hooks;
	struct bpf_link *iterator;
	int table;
	gboolean expects_old, has_found;
};
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Waits, waits_free)

void waits_plan(gboolean counts_runnable, ProgramSet *program_set)
{
	program_set->programs = "on_switch_out on_switch on_wakeup on_task_exit on_task ";
	program_set->maps = "own_state own_members own_waits own_sleeping_thread ";
	program_set->settings.counts_runnable = counts_runnable;
}

Waits *waits_new(struct bpf_object *object, GError **error)
{
	g_autoptr(Waits) waits = g_new0(Waits, 1);
	Hooks *hooks = &waits->hooks;

	hooks->object = object;
	waits->table = hooks_map(hooks, "own_waits");
	if (!hooks_attach(hooks, "on_task_exit", error) ||
	    !hooks_attach(hooks, "on_switch", error) || !hooks_attach(hooks, "on_wakeup", error) ||
	    !hooks_attach(hooks, "on_task", error))
		return NULL;
	waits->iterator = hooks->links->pdata[hooks->links->len - 1];
	return g_steal_pointer(&waits);
}

void waits_free(Waits *waits)
{
	if (waits)
		waits_stop(waits);
	g_free(waits);
}

void waits_expect_old(Waits *waits, const Scope *scope)
{
	if (scope_kind(scope) == TARGET_COMMAND)
		return;

	g_autoptr(GHashTable) threads =
		scope_kind(scope) == TARGET_HOST ? NULL : scope_threads(scope);

	hooks_set_members(&waits->hooks, threads);
	waits->expects_old = TRUE;
}

void waits_stop(Waits *waits)
{
	hooks_detach(&waits->hooks);
	waits->iterator = NULL;
}

gboolean waits_has_found(const Waits *waits)
{
	return waits->has_found;
}

gboolean waits_is_open(const Waits *waits, const struct wait_id *wait)
{
	struct wait found;

	return !bpf_map_lookup_elem(waits->table, &wait->task, &found) &&
	       found.since == wait->since;
}

/* Appends what the kernel would after a miss at the leaf. */
static void copy_stack(StallGuard *guard, const struct sleeping_thread *sleeping_thread,
		       GByteArray *sample)
{
	struct stack_rest rest = {sleeping_thread->frame, sleeping_thread->frame, {{0}}};
	struct stack_extent *extent = &rest.extents[0];
	const struct sample_record *record = &sleeping_thread->record;
	struct iovec pages[COPY_PAGES];
	guint at = sample->len;

	extent->start = (sleeping_thread->frame.sp - LARGEST_RED_ZONE) & ~(COPY_PAGE - 1ULL);

	guint64 wanted =
		MIN((sleeping_thread->stack_end - extent->start) / COPY_PAGE + 1, COPY_PAGES);

	g_byte_array_set_size(sample, at + sizeof(rest) + wanted * COPY_PAGE);
	for (guint page = 0; page < wanted; page++)
		pages[page] = (struct iovec){
			GSIZE_TO_POINTER(extent->start + (guint64)page * COPY_PAGE), COPY_PAGE};
	/* The red zone may reach into a page that is not there. */
	for (guint first = 0; first < MIN(wanted, 2) && !extent->pages; first++) {
		gsize size = stall_guard_read(guard, (pid_t)record->pid, (pid_t)record->tid,
					      pages + first, wanted - first,
					      sample->data + at + sizeof(rest) +
						      (gsize)first * COPY_PAGE);

		extent->absent = first;
		extent->pages = size ? first + size / COPY_PAGE : 0;
	}
	g_byte_array_set_size(sample, at + sizeof(rest) + (gsize)extent->pages * COPY_PAGE);
	memcpy(sample->data + at, &rest, sizeof(rest));
}

static GByteArray *sample_of(StallGuard *guard, struct sleeping_thread *sleeping_thread)
{
	struct sample_record *record = &sleeping_thread->record;
	GByteArray *sample = g_byte_array_new();

	if (record->stop == WALK_GOING)
		record->stop = sleeping_thread->frame.pc ? WALK_NO_PROCESS : WALK_NO_USER_STACK;
	g_byte_array_append(sample, (const guint8 *)record, sizeof(*record));
	g_byte_array_append(sample, (const guint8 *)sleeping_thread->kernel_words,
			    record->kernel_words * sizeof(__u64));
	if (record->stop == WALK_NO_PROCESS)
		copy_stack(guard, sleeping_thread, sample);
	return sample;
}

void waits_find(Waits *waits, StallGuard *guard, WaitTaker take, void *context)
{
	g_auto(Fd) tasks = waits->iterator ? bpf_iter_create(bpf_link__fd(waits->iterator)) : -1;
	struct sleeping_thread sleeping_thread;
	gssize size;

	/* The iterator goes no further than it must to fill a read. */
	while ((size = read(tasks, &sleeping_thread, sizeof(sleeping_thread))) ==
	       sizeof(sleeping_thread)) {
		g_autoptr(GByteArray) sample = sample_of(guard, &sleeping_thread);

		waits->has_found = TRUE;
		/* If it is the same wait still, the thread did not run during the copy. */
		if (waits_is_open(waits, &sleeping_thread.record.wait) &&
		    !take(context, (const struct sample_record *)sample->data, sample->len))
			return;
	}
	/* Their ids may pass to other tasks. */
	if (!size && waits->expects_old) {
		g_autoptr(GHashTable) none = g_hash_table_new(NULL, NULL);

		hooks_set_members(&waits->hooks, none);
		waits->expects_old = FALSE;
	}
}
