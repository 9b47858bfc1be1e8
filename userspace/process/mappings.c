#include "process/mappings.h"

#include "process/procfs.h"

#define SCAN_INTERVAL SECOND

void mappings_find_root(ProcessTable *table, ProcessRow *row)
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

ObjectOrigin mappings_origin(const ProcessEvent *event, Root *root)
{
	return (ObjectOrigin){
		.pid = event->tid,
		.start = event->start,
		.end = event->end,
		.device = event->device,
		.inode = event->inode,
		.generation = event->generation,
		.path = event->path,
		.root = root,
	};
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
		ObjectOrigin origin = mappings_origin(event, row->process.root);

		origin.wall = event->time ? clocks_wall(table->clocks, event->time) : 0;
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

void mappings_scan(ProcessTable *table, ProcessRow *row)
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
		mappings_find_root(table, row);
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

void mappings_distrust_scan(ProcessRow *row, const ProcessEvent *event, guint64 start, guint64 end)
{
	if (event->time >= row->scanned)
		return;
	for (const Mapping *at; (at = space_after(row->process.space, start)) && at->start < end;) {
		start = at->end;
		if (at->born <= row->process.born || at->born > event->time)
			space_unmap(row->process.space, at->start, at->end, at->born);
	}
}

void mappings_apply(ProcessTable *table, ProcessRow *row, const ProcessEvent *event)
{
	if (!row->process.root)
		mappings_find_root(table, row);
	/* The kernel maps the program before its loader. */
	if (row->is_known && !row->process.executable && is_file(event->path))
		row->process.executable = g_strdup(event->path);
	row->process.space = space_unshare(row->process.space);
	if (is_file(event->path))
		mappings_distrust_scan(row, event, event->start, event->end);
	map(table, row, event, event->time);
}
