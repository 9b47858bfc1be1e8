#include "process/table.h"

#include "process/mappings.h"
#include "process/procfs.h"

/* A process is sampled for a while after its exit is reported, as it frees its memory. */
#define EXIT_GRACE SECOND
/* An idle process is dropped, and read from /proc if it wakes. That also covers a missed exit. */
#define IDLE_LIMIT (60 * SECOND)
#define SHED_IDLE_LIMIT (2 * SECOND)

static ProcessRow *row_new(const ProcessTable *table, pid_t pid, guint64 born, Space *space)
{
	ProcessRow *row = g_rc_box_new0(ProcessRow);

	row->process = (Process){pid, pid, born, .space = space, .guard = table->guard};
	row->active = born;
	row->free_state = table->observer.free_state;
	row->process.state = table->observer.new_state();
	return row;
}

Process *process_ref(Process *process)
{
	return g_rc_box_acquire(process);
}

static void row_clear(void *data)
{
	ProcessRow *row = data;

	row->free_state(row->process.state);
	space_unref(row->process.space);
	root_unref(row->process.root);
	g_free(row->process.executable);
}

void process_unref(Process *process)
{
	if (process)
		g_rc_box_release_full(process, row_clear);
}

static void release_chain(void *data)
{
	for (ProcessRow *row = data, *earlier; row; row = earlier) {
		earlier = g_steal_pointer(&row->earlier);
		process_unref(&row->process);
	}
}

ProcessTable *process_table_new(Objects *objects, const Clocks *clocks, StallGuard *guard,
				ProcessObserver observer)
{
	ProcessTable *table = g_new0(ProcessTable, 1);

	table->guard = guard;
	table->objects = objects;
	table->clocks = clocks;
	table->observer = observer;
	table->by_pid = g_hash_table_new_full(NULL, NULL, NULL, release_chain);
	return table;
}

void process_table_free(ProcessTable *table)
{
	if (!table)
		return;
	g_hash_table_unref(table->by_pid);
	root_unref(table->last_root);
	g_free(table);
}

static ProcessRow *latest(const ProcessTable *table, pid_t pid)
{
	return g_hash_table_lookup(table->by_pid, GINT_TO_POINTER(pid));
}

static void end(ProcessTable *table, ProcessRow *row, guint64 time)
{
	if (row->process.ended)
		return;
	row->process.ended = time;
	table->observer.outdated(table->observer.context, &row->process);
}

/* Puts a new process in the place of whatever has its pid. It takes over `space`. */
static ProcessRow *begin(ProcessTable *table, pid_t pid, guint64 time, Space *space)
{
	ProcessRow *row = row_new(table, pid, time, space);

	row->earlier = latest(table, pid);
	g_hash_table_steal(table->by_pid, GINT_TO_POINTER(pid));
	g_hash_table_insert(table->by_pid, GINT_TO_POINTER(pid), row);
	if (row->earlier)
		end(table, row->earlier, time);
	return row;
}

static ProcessRow *running(ProcessTable *table, pid_t pid, guint64 time)
{
	ProcessRow *row = latest(table, pid);

	if (!row || row->process.ended)
		row = begin(table, pid, row ? time : 0, space_new());
	row->active = time;
	return row;
}

void process_table_scan(ProcessTable *table, Process *process)
{
	mappings_scan(table, (ProcessRow *)process);
}

gboolean process_is_known(const Process *process)
{
	return ((const ProcessRow *)process)->is_known;
}

static void on_fork(ProcessTable *table, const ProcessEvent *event)
{
	if (event->parent == event->pid) {
		ProcessRow *row = latest(table, event->pid);

		if (row && row->threads)
			row->threads++;
		return;
	}

	ProcessRow *parent = running(table, event->parent, event->time);

	if (!parent->is_known)
		mappings_scan(table, parent);
	if (latest(table, event->pid))
		mappings_distrust_scan(latest(table, event->pid), event, 0, G_MAXUINT64);

	ProcessRow *child = begin(table, event->pid, event->time, space_ref(parent->process.space));

	child->process.root = root_ref(parent->process.root);
	child->process.was_seen_starting = TRUE;
	child->process.executable = g_strdup(parent->process.executable);
	child->threads = 1;
	child->scanned_length = parent->scanned_length;
	/* A parent that was gone too soon has left nothing to go by. */
	child->is_known = space_length(parent->process.space) > 0;
	table->observer.forked(table->observer.context, &parent->process, &child->process);
}

static void on_exec(ProcessTable *table, const ProcessEvent *event)
{
	ProcessRow *row = begin(table, event->pid, event->time, space_new());

	if (row->earlier) {
		mappings_distrust_scan(row->earlier, event, 0, G_MAXUINT64);
		row->process.root = root_ref(row->earlier->process.root);
	}
	row->threads = 1;
	row->process.was_seen_starting = TRUE;
	row->is_known = TRUE;
	mappings_find_root(table, row);
}

static void on_thread_exit(ProcessTable *table, const ProcessEvent *event)
{
	ProcessRow *row = latest(table, event->pid);

	if (!row || row->process.ended)
		return;
	row->main_thread_exited |= event->tid == event->pid;
	if (row->threads && !--row->threads) {
		end(table, row, event->time);
	} else if (event->tid == row->process.thread) {
		/* An exiting thread still has the memory; the tidying looks again. */
		row->process.thread = procfs_live_thread(row->process.pid) ?: row->process.thread;
	}
}

/* A mapping that /proc shows unchanged after the gap is taken to have lasted through it. */
static void on_lost(ProcessTable *table, guint64 time)
{
	GHashTableIter iterator;
	ProcessRow *row;

	table->gap_end = clocks_now(table->clocks);
	g_hash_table_iter_init(&iterator, table->by_pid);
	while (g_hash_table_iter_next(&iterator, NULL, (void **)&row)) {
		if (row->process.ended)
			continue;
		row->doubted = MIN(row->doubted ?: time, time) ?: 1;
		row->is_known = FALSE;
		row->threads = 0;
		row->process.was_seen_starting = FALSE;
		row->main_thread_exited = TRUE; /* or so it may have */
		table->observer.outdated(table->observer.context, &row->process);
	}
}

void process_table_apply(ProcessTable *table, const ProcessEvent *event)
{
	if (event->kind == PROCESS_EVENTS_LOST)
		on_lost(table, event->time);
	else if (event->pid <= 0) /* outside our pid namespace */
		return;
	else if (event->kind == PROCESS_FORKED)
		on_fork(table, event);
	else if (event->kind == PROCESS_EXECED)
		on_exec(table, event);
	else if (event->kind == PROCESS_MAPPED)
		mappings_apply(table, running(table, event->pid, event->time), event);
	else if (event->kind == PROCESS_EXITED)
		on_thread_exit(table, event);
}

static gboolean is_another(const ProcessRow *row, guint64 time, const struct process_stamp *stamp)
{
	if (row->process.ended && time > row->process.ended)
		return TRUE;
	if (row->is_stamped)
		return stamp->start_time != row->process.stamp.start_time ||
		       stamp->exec_id != row->process.stamp.exec_id;
	return stamp->start_time > MAX(row->process.born, row->active);
}

Process *process_table_find(ProcessTable *table, pid_t pid, guint64 time,
			    const struct process_stamp *stamp)
{
	ProcessRow *row = latest(table, pid);

	if (!row)
		row = running(table, pid, time);
	while (row->process.born > time && row->earlier)
		row = row->earlier;
	if (row->process.born > time) {
		/* Its first event is later, and there is no telling what ran before. */
		row = row->earlier = row_new(table, pid, 0, space_new());
		row->process.ended = time;
	}
	if (stamp && is_another(row, time, stamp)) {
		/* It forked or called exec where we get no events, such as in another cgroup. */
		if (row == latest(table, pid)) {
			row = begin(table, pid, time, space_new());
		} else {
			row->process.space = space_unshare(row->process.space);
			space_unmap(row->process.space, 0, G_MAXUINT64, time);
		}
	}
	row->active = MAX(row->active, time);
	if (stamp) {
		row->process.stamp = *stamp;
		row->is_stamped = TRUE;
		if (!row->is_known)
			mappings_scan(table, row);
	}
	return &row->process;
}

guint64 process_table_scanned(const ProcessTable *table)
{
	return table->scanned;
}

static void check_running(ProcessTable *table, ProcessRow *row, guint64 now)
{
	gboolean is_idle = now > row->active + IDLE_LIMIT;

	if ((row->main_thread_exited || is_idle) && !procfs_is_alive(row->process.pid)) {
		end(table, row, now);
	} else if (is_idle && row->process.is_kept) {
		row->active = now;
	} else if (is_idle) {
		end(table, row, row->active);
	} else {
		if (row->main_thread_exited)
			row->process.thread =
				procfs_live_thread(row->process.pid) ?: row->process.thread;
		if (space_length(row->process.space) > 2 * row->scanned_length + 256)
			mappings_scan(table, row);
	}
}

static gboolean is_over(const ProcessRow *row, guint64 settled)
{
	return row->process.ended && MAX(row->process.ended, row->active) + EXIT_GRACE < settled;
}

void process_table_tidy(ProcessTable *table, guint64 settled)
{
	guint64 now = clocks_now(table->clocks);
	GHashTableIter iterator;
	ProcessRow *row;

	g_clear_pointer(&table->last_root, root_unref);
	g_hash_table_iter_init(&iterator, table->by_pid);
	while (g_hash_table_iter_next(&iterator, NULL, (void **)&row)) {
		if (!row->process.ended)
			check_running(table, row, now);
		if (is_over(row, settled)) {
			g_hash_table_iter_remove(&iterator);
			continue;
		}
		space_forget(row->process.space, settled);
		while (row->earlier && !is_over(row->earlier, settled))
			row = row->earlier;
		g_clear_pointer(&row->earlier, release_chain);
	}
}

void process_table_shed(ProcessTable *table)
{
	guint64 now = clocks_now(table->clocks);
	GHashTableIter iterator;
	ProcessRow *row;

	g_hash_table_iter_init(&iterator, table->by_pid);
	while (g_hash_table_iter_next(&iterator, NULL, (void **)&row))
		if (now > row->active + SHED_IDLE_LIMIT && !row->process.is_kept)
			end(table, row, row->active);
}

void process_table_each(const ProcessTable *table, void (*visit)(void *context, Process *process),
			void *context)
{
	GHashTableIter iterator;
	Process *process;

	g_hash_table_iter_init(&iterator, table->by_pid);
	while (g_hash_table_iter_next(&iterator, NULL, (void **)&process))
		visit(context, process);
}

guint process_table_length(const ProcessTable *table)
{
	return g_hash_table_size(table->by_pid);
}
