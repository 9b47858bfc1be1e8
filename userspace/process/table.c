#include "process/table.h"

#include "process/procfs.h"

/* A process is sampled for a while after its exit is reported, as it frees its memory. */
#define EXIT_GRACE SECOND
/* An idle process is dropped, and read from /proc if it wakes. That also covers a missed exit. */
#define IDLE_LIMIT (60 * SECOND)
#define SHED_IDLE_LIMIT (2 * SECOND)
#define SCAN_INTERVAL SECOND

struct ProcessTable {
	Objects *objects;
	const Clocks *clocks;
	ProcessObserver observer;
	GHashTable *by_pid; /* the latest holder of each */
	Root *last_root;
	guint64 scanned;
	guint64 gap_end; /* when events were last lost: /proc says nothing of the time before */
};

static void release_chain(void *data)
{
	for (Process *process = data, *earlier; process; process = earlier) {
		earlier = g_steal_pointer(&process->earlier);
		process_unref(process);
	}
}

ProcessTable *process_table_new(Objects *objects, const Clocks *clocks, ProcessObserver observer)
{
	ProcessTable *table = g_new0(ProcessTable, 1);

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

static Process *latest(const ProcessTable *table, pid_t pid)
{
	return g_hash_table_lookup(table->by_pid, GINT_TO_POINTER(pid));
}

static void end(ProcessTable *table, Process *process, guint64 time)
{
	if (process->ended)
		return;
	process->ended = time;
	table->observer.outdated(table->observer.context, process);
}

/* Puts a new process in the place of whatever has its pid. It takes over `space`. */
static Process *begin(ProcessTable *table, pid_t pid, guint64 time, Space *space)
{
	Process *process = process_new(pid, time);

	process->space = space;
	process->earlier = latest(table, pid);
	g_hash_table_steal(table->by_pid, GINT_TO_POINTER(pid));
	g_hash_table_insert(table->by_pid, GINT_TO_POINTER(pid), process);
	if (process->earlier)
		end(table, process->earlier, time);
	return process;
}

static Process *running(ProcessTable *table, pid_t pid, guint64 time)
{
	Process *process = latest(table, pid);

	if (!process || process->ended)
		process = begin(table, pid, process ? time : 0, space_new());
	process->active = time;
	return process;
}

static void inherit(Process *heir, const Process *from)
{
	heir->root = root_ref(from->root);
	heir->cgroups = from->cgroups ? g_ref_string_acquire(from->cgroups) : NULL;
}

static void find_root(ProcessTable *table, Process *process)
{
	Root *root = root_of_process(process->thread, process->root ?: table->last_root);

	/* If it is gone already, its parent's is the best guess; files found there are checked. */
	if (!root)
		return;
	root_unref(process->root);
	root_unref(table->last_root);
	process->root = root;
	table->last_root = root_ref(root);
}

/* A jitdump is mapped as code only to be noticed. */
static gboolean is_file(const char *path)
{
	return path[0] == '/' && !(g_str_has_suffix(path, ".dump") && strstr(path, "/jit-")) &&
	       !g_str_has_prefix(path, "//") && !g_str_has_prefix(path, "/anon_hugepage") &&
	       !g_str_has_prefix(path, "/dev/zero") && !g_str_has_prefix(path, "/SYSV");
}

static void map(ProcessTable *table, Process *process, const ProcessEvent *event, guint64 born)
{
	Mapping mapping = {event->start, event->end, .born = born};

	if (g_str_equal(event->path, "[vdso]")) {
		mapping.object = objects_open_vdso(table->objects);
	} else if (is_file(event->path)) {
		ObjectOrigin origin = {
			.pid = event->tid,
			.start = event->start,
			.end = event->end,
			.device = event->device,
			.inode = event->inode,
			.generation = event->generation,
			.path = event->path,
			.root = process->root,
			.wall = event->time ? clocks_wall(table->clocks, event->time) : 0,
		};

		mapping.object = objects_open(table->objects, &origin);
		mapping.offset = event->offset;
		mapping.in_memory = g_str_has_prefix(event->path, "/memfd:") ||
				    g_str_has_prefix(event->path, "/dev/shm/") ||
				    g_str_has_suffix(event->path, ".dll");
	}
	process->space = space_unshare(process->space);
	if (process->doubted && !event->time && !space_has(process->space, &mapping))
		space_unmap(process->space, mapping.start, mapping.end, process->doubted);
	space_map(process->space, &mapping);
	if (mapping.object)
		object_unref(mapping.object);
	table->observer.mapped(table->observer.context, process, event);
}

typedef struct {
	ProcessTable *table;
	Process *process;
	guint64 started;
	guint64 reached; /* the end of the last mapping seen */
} Scan;

static void on_scanned(void *context, const ProcessEvent *event)
{
	Scan *scan = context;
	Process *process = scan->process;
	const Mapping *known = space_after(process->space, event->start);

	/* munmap() leaves no event. */
	space_unmap(process->space, scan->reached, event->start, process->doubted ?: scan->started);
	scan->reached = event->end;
	if (!known || known->start >= event->end || process->doubted)
		map(scan->table, process, event,
		    process->is_known ? scan->started : scan->table->gap_end);
	else if (!is_file(event->path) && !known->object)
		map(scan->table, process, event, known->born); /* it may have grown */
}

void process_table_scan(ProcessTable *table, Process *process)
{
	Scan scan = {table, process, clocks_now(table->clocks), 0};

	if (process->is_known &&
	    (process->ended || scan.started < process->scanned + SCAN_INTERVAL))
		return;

	pid_t thread = process->ended ? 0 : procfs_live_thread(process->pid);

	process->space = space_unshare(process->space);
	if (thread) {
		g_autofree char *link = g_strdup_printf("/proc/%d/exe", thread);

		process->thread = thread;
		process->main_thread_exited |= thread != process->pid;
		if (!process->executable)
			process->executable = g_file_read_link(link, NULL);
		find_root(table, process);
		procfs_scan(process->pid, thread, on_scanned, &scan);
	}
	if (process->doubted)
		space_unmap(process->space, scan.reached, G_MAXUINT64, process->doubted);
	process->doubted = 0;
	/* With no descriptor to spare, the reading fails: try again at the next sample. */
	process->is_known |= scan.reached || !thread;
	process->scanned = table->scanned = clocks_now(table->clocks);
	process->scanned_length = space_length(process->space);
}

/*
 * If /proc was read after this event, then what it showed in this range may be the event's work.
 * Children that share the space have it from the same reading, and lose it too.
 */
static void distrust_scan(Process *process, const ProcessEvent *event, guint64 start, guint64 end)
{
	if (event->time >= process->scanned)
		return;
	for (const Mapping *at; (at = space_after(process->space, start)) && at->start < end;) {
		start = at->end;
		if (at->born <= process->born || at->born > event->time)
			space_unmap(process->space, at->start, at->end, at->born);
	}
}

static void on_fork(ProcessTable *table, const ProcessEvent *event)
{
	if (event->parent == event->pid) {
		Process *process = latest(table, event->pid);

		if (process && process->threads)
			process->threads++;
		return;
	}

	Process *parent = running(table, event->parent, event->time);

	if (!parent->is_known)
		process_table_scan(table, parent);
	if (latest(table, event->pid))
		distrust_scan(latest(table, event->pid), event, 0, G_MAXUINT64);

	Process *child = begin(table, event->pid, event->time, space_ref(parent->space));

	inherit(child, parent);
	child->executable = g_strdup(parent->executable);
	child->threads = 1;
	child->scanned_length = parent->scanned_length;
	/* A parent that was gone too soon has left nothing to go by. */
	child->is_known = space_length(parent->space) > 0;
	table->observer.forked(table->observer.context, parent, child);
}

static void on_exec(ProcessTable *table, const ProcessEvent *event)
{
	Process *process = begin(table, event->pid, event->time, space_new());

	if (process->earlier) {
		distrust_scan(process->earlier, event, 0, G_MAXUINT64);
		inherit(process, process->earlier);
	}
	process->threads = 1;
	process->is_known = TRUE;
	find_root(table, process);
}

static void on_map(ProcessTable *table, const ProcessEvent *event)
{
	Process *process = running(table, event->pid, event->time);

	if (!process->root)
		find_root(table, process);
	/* The kernel maps the program before its loader. */
	if (process->is_known && !process->executable && is_file(event->path))
		process->executable = g_strdup(event->path);
	process->space = space_unshare(process->space);
	if (is_file(event->path))
		distrust_scan(process, event, event->start, event->end);
	map(table, process, event, event->time);
}

static void on_thread_exit(ProcessTable *table, const ProcessEvent *event)
{
	Process *process = latest(table, event->pid);

	if (!process || process->ended)
		return;
	process->main_thread_exited |= event->tid == event->pid;
	if (process->threads && !--process->threads) {
		end(table, process, event->time);
	} else if (event->tid == process->thread) {
		/* An exiting thread still has the memory; the tidying looks again. */
		process->thread = procfs_live_thread(process->pid) ?: process->thread;
	}
}

/* A mapping that /proc shows unchanged after the gap is taken to have lasted through it. */
static void on_lost(ProcessTable *table, guint64 time)
{
	GHashTableIter iterator;
	Process *process;

	table->gap_end = clocks_now(table->clocks);
	g_hash_table_iter_init(&iterator, table->by_pid);
	while (g_hash_table_iter_next(&iterator, NULL, (void **)&process)) {
		if (process->ended)
			continue;
		process->doubted = MIN(process->doubted ?: time, time) ?: 1;
		process->is_known = FALSE;
		process->threads = 0;
		process->main_thread_exited = TRUE; /* or so it may have */
		table->observer.outdated(table->observer.context, process);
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

static gboolean is_another(const Process *process, guint64 time, const struct process_stamp *stamp)
{
	if (process->ended && time > process->ended)
		return TRUE;
	if (process->is_stamped)
		return stamp->start_time != process->stamp.start_time ||
		       stamp->exec_id != process->stamp.exec_id;
	return stamp->start_time > MAX(process->born, process->active);
}

Process *process_table_find(ProcessTable *table, pid_t pid, guint64 time,
			    const struct process_stamp *stamp)
{
	Process *process = latest(table, pid);

	if (!process)
		process = running(table, pid, time);
	while (process->born > time && process->earlier)
		process = process->earlier;
	if (process->born > time) {
		/* Its first event is later, and there is no telling what ran before. */
		process = process->earlier = process_new(pid, 0);
		process->space = space_new();
		process->ended = time;
	}
	if (stamp && is_another(process, time, stamp)) {
		/* It forked or called exec where we get no events, such as in another cgroup. */
		if (process == latest(table, pid)) {
			process = begin(table, pid, time, space_new());
		} else {
			process->space = space_unshare(process->space);
			space_unmap(process->space, 0, G_MAXUINT64, time);
		}
	}
	process->active = MAX(process->active, time);
	if (stamp) {
		process->stamp = *stamp;
		process->is_stamped = TRUE;
		if (!process->is_known)
			process_table_scan(table, process);
	}
	return process;
}

guint64 process_table_scanned(const ProcessTable *table)
{
	return table->scanned;
}

static void check_running(ProcessTable *table, Process *process, guint64 now)
{
	gboolean is_idle = now > process->active + IDLE_LIMIT;

	if ((process->main_thread_exited || is_idle) && !procfs_is_alive(process->pid)) {
		end(table, process, now);
	} else if (is_idle && process->slots[SLOT_JIT].data) {
		process->active = now; /* what a JIT reported once cannot be read again */
	} else if (is_idle) {
		end(table, process, process->active);
	} else {
		if (process->main_thread_exited)
			process->thread = procfs_live_thread(process->pid) ?: process->thread;
		if (space_length(process->space) > 2 * process->scanned_length + 256)
			process_table_scan(table, process);
	}
}

static gboolean is_over(const Process *process, guint64 settled)
{
	return process->ended && MAX(process->ended, process->active) + EXIT_GRACE < settled;
}

void process_table_tidy(ProcessTable *table, guint64 settled)
{
	guint64 now = clocks_now(table->clocks);
	GHashTableIter iterator;
	Process *process;

	g_clear_pointer(&table->last_root, root_unref);
	g_hash_table_iter_init(&iterator, table->by_pid);
	while (g_hash_table_iter_next(&iterator, NULL, (void **)&process)) {
		if (!process->ended)
			check_running(table, process, now);
		if (is_over(process, settled)) {
			g_hash_table_iter_remove(&iterator);
			continue;
		}
		space_forget(process->space, settled);
		while (process->earlier && !is_over(process->earlier, settled))
			process = process->earlier;
		g_clear_pointer(&process->earlier, release_chain);
	}
}

void process_table_shed(ProcessTable *table)
{
	guint64 now = clocks_now(table->clocks);
	GHashTableIter iterator;
	Process *process;

	g_hash_table_iter_init(&iterator, table->by_pid);
	while (g_hash_table_iter_next(&iterator, NULL, (void **)&process))
		if (now > process->active + SHED_IDLE_LIMIT && !process->slots[SLOT_JIT].data)
			end(table, process, process->active);
}

guint process_table_length(const ProcessTable *table)
{
	return g_hash_table_size(table->by_pid);
}
