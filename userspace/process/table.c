#include "process/table.h"

#include "process/procfs.h"

/* A process is sampled for a while after its exit is reported, as it frees its memory. */
#define EXIT_GRACE SECOND
/* An idle process is dropped, and read from /proc if it wakes. That also covers a missed exit. */
#define IDLE_LIMIT (60 * SECOND)
#define SHED_IDLE_LIMIT (2 * SECOND)
#define SCAN_INTERVAL SECOND

typedef struct ProcessRow ProcessRow;

struct ProcessRow {
	Process process; /* first, so that a process is its row */
	void (*free_state)(ProcessState *state);
	ProcessRow *earlier; /* what had the pid before */
	gboolean is_stamped;
	gboolean is_known; /* its mappings have been followed from the start, or scanned */
	gboolean main_thread_exited;
	guint threads;	 /* 0 if they have not been counted from the start */
	guint64 scanned; /* when its mappings were last read from /proc */
	guint scanned_length;
	guint64 doubted; /* from when events may have been lost, until /proc has been read again */
	guint64 active;
};

struct ProcessTable {
	StallGuard *guard;
	Objects *objects;
	const Clocks *clocks;
	ProcessObserver observer;
	GHashTable *by_pid; /* the latest holder of each */
	Root *last_root;
	guint64 scanned;
	guint64 gap_end; /* when events were last lost: /proc says nothing of the time before */
};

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

static void find_root(ProcessTable *table, ProcessRow *row)
{
	Root *root = root_of_process(row->process.thread, row->process.root ?: table->last_root);

	/* If it is gone already, its parent's is the best guess; files found there are checked. */
	if (!root)
		return;
	root_unref(row->process.root);
	root_unref(table->last_root);
	row->process.root = root;
	table->last_root = root_ref(root);
}

static gboolean is_shared_memory(const char *path)
{
	return g_str_has_prefix(path, "/dev/zero") || g_str_has_prefix(path, "/anon_hugepage") ||
	       g_str_has_prefix(path, "/SYSV");
}

/* A jitdump is mapped as code only to be noticed. */
static gboolean is_file(const char *path)
{
	return path[0] == '/' && !(g_str_has_suffix(path, ".dump") && strstr(path, "/jit-")) &&
	       !g_str_has_prefix(path, "//") && !is_shared_memory(path);
}

static void map(ProcessTable *table, ProcessRow *row, const ProcessEvent *event, guint64 born)
{
	Mapping mapping = {event->start, event->end, .born = born};

	if (g_str_equal(event->path, "[vdso]")) {
		mapping.object = objects_open_vdso(table->objects);
	} else if (g_str_has_prefix(event->path, "/memfd:doublemapper")) {
		/* .NET's JIT writes to it all the time, and it is never ELF. */
		mapping.in_memory = TRUE;
	} else if (is_file(event->path)) {
		ObjectOrigin origin = {
			.pid = event->tid,
			.start = event->start,
			.end = event->end,
			.device = event->device,
			.inode = event->inode,
			.generation = event->generation,
			.path = event->path,
			.root = row->process.root,
			.wall = event->time ? clocks_wall(table->clocks, event->time) : 0,
		};

		mapping.object = objects_open(table->objects, &origin);
		mapping.offset = event->offset;
		mapping.in_memory = g_str_has_prefix(event->path, "/memfd:") ||
				    g_str_has_prefix(event->path, "/dev/shm/") ||
				    g_str_has_suffix(event->path, ".dll") ||
				    g_str_has_suffix(event->path, ".dll (deleted)");
	} else {
		mapping.is_shared = is_shared_memory(event->path);
	}
	row->process.space = space_unshare(row->process.space);
	if (row->doubted && !event->time && !space_has(row->process.space, &mapping))
		space_unmap(row->process.space, mapping.start, mapping.end, row->doubted);
	space_map(row->process.space, &mapping);
	if (mapping.object)
		object_unref(mapping.object);
	table->observer.mapped(table->observer.context, &row->process, event);
}

typedef struct {
	ProcessTable *table;
	ProcessRow *row;
	guint64 started;
	guint64 reached; /* the end of the last mapping seen */
} Scan;

static void on_scanned(void *context, const ProcessEvent *event)
{
	Scan *scan = context;
	ProcessRow *row = scan->row;
	const Mapping *known = space_after(row->process.space, event->start);

	/* munmap() leaves no event. */
	space_unmap(row->process.space, scan->reached, event->start, row->doubted ?: scan->started);
	scan->reached = event->end;
	if (!known || known->start >= event->end || row->doubted)
		map(scan->table, row, event, row->is_known ? scan->started : scan->table->gap_end);
	else if (!is_file(event->path) && !known->object)
		map(scan->table, row, event, known->born); /* it may have grown */
}

static void scan_row(ProcessTable *table, ProcessRow *row)
{
	Scan scan = {table, row, clocks_now(table->clocks), 0};

	if (row->is_known && (row->process.ended || scan.started < row->scanned + SCAN_INTERVAL))
		return;

	pid_t thread = row->process.ended ? 0 : procfs_live_thread(row->process.pid);

	row->process.space = space_unshare(row->process.space);
	if (thread) {

		row->process.thread = thread;
		row->main_thread_exited |= thread != row->process.pid;
		if (!row->process.executable)
			row->process.executable = procfs_executable(thread);
		find_root(table, row);
		/* With a stalled process or no descriptor to spare, try again at the next sample.
		 */
		if (!procfs_scan(table->guard, row->process.pid, thread, on_scanned, &scan))
			return;
	}
	if (row->doubted)
		space_unmap(row->process.space, scan.reached, G_MAXUINT64, row->doubted);
	if (!row->is_known)
		space_suspect_copies(row->process.space);
	row->doubted = 0;
	row->is_known = TRUE;
	row->scanned = table->scanned = clocks_now(table->clocks);
	row->scanned_length = space_length(row->process.space);
}

void process_table_scan(ProcessTable *table, Process *process)
{
	scan_row(table, (ProcessRow *)process);
}

gboolean process_is_known(const Process *process)
{
	return ((const ProcessRow *)process)->is_known;
}

/*
 * If /proc was read after this event, then what it showed in this range may be the event's work.
 * Children that share the space have it from the same reading, and lose it too.
 */
static void distrust_scan(ProcessRow *row, const ProcessEvent *event, guint64 start, guint64 end)
{
	if (event->time >= row->scanned)
		return;
	for (const Mapping *at; (at = space_after(row->process.space, start)) && at->start < end;) {
		start = at->end;
		if (at->born <= row->process.born || at->born > event->time)
			space_unmap(row->process.space, at->start, at->end, at->born);
	}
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
		scan_row(table, parent);
	if (latest(table, event->pid))
		distrust_scan(latest(table, event->pid), event, 0, G_MAXUINT64);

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
		distrust_scan(row->earlier, event, 0, G_MAXUINT64);
		row->process.root = root_ref(row->earlier->process.root);
	}
	row->threads = 1;
	row->process.was_seen_starting = TRUE;
	row->is_known = TRUE;
	find_root(table, row);
}

static void on_map(ProcessTable *table, const ProcessEvent *event)
{
	ProcessRow *row = running(table, event->pid, event->time);

	if (!row->process.root)
		find_root(table, row);
	/* The kernel maps the program before its loader. */
	if (row->is_known && !row->process.executable && is_file(event->path))
		row->process.executable = g_strdup(event->path);
	row->process.space = space_unshare(row->process.space);
	if (is_file(event->path))
		distrust_scan(row, event, event->start, event->end);
	map(table, row, event, event->time);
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
		on_map(table, event);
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
			scan_row(table, row);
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
			scan_row(table, row);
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
