#include "process/procfs.h"

#include <elf.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/sysmacros.h>
#include <unistd.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(FILE, fclose)

char *procfs_read(pid_t pid, const char *name)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/%s", pid, name);
	char *text = NULL;

	g_file_get_contents(path, &text, NULL, NULL);
	return text;
}

static GArray *list_ids(const char *path)
{
	g_autoptr(GDir) directory = g_dir_open(path, 0, NULL);
	GArray *ids = g_array_new(FALSE, FALSE, sizeof(pid_t));

	for (const char *name; directory && (name = g_dir_read_name(directory));)
		if (g_ascii_isdigit(*name))
			g_array_append_vals(ids, &(pid_t){(pid_t)strtol(name, NULL, 10)}, 1);
	return ids;
}

GArray *procfs_processes(void)
{
	return list_ids("/proc");
}

GArray *procfs_threads(pid_t pid)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/task", pid);

	return list_ids(path);
}

char *procfs_executable(pid_t tid)
{
	g_autofree char *link = g_strdup_printf("/proc/%d/exe", tid);

	return g_file_read_link(link, NULL);
}

static gboolean has_memory(pid_t tid)
{
	char path[32], target;

	g_snprintf(path, sizeof(path), "/proc/%d/exe", tid);
	return readlink(path, &target, 1) == 1;
}

pid_t procfs_live_thread(pid_t pid)
{
	if (has_memory(pid))
		return pid;

	g_autoptr(GArray) threads = procfs_threads(pid);

	for (guint i = 0; i < threads->len; i++)
		if (has_memory(g_array_index(threads, pid_t, i)))
			return g_array_index(threads, pid_t, i);
	return 0;
}

gboolean procfs_is_alive(pid_t pid)
{
	g_autofree char *status = procfs_read(pid, "status");

	return status && !(strstr(status, "\nState:\tZ") && strstr(status, "\nThreads:\t1\n"));
}

/* "START-END PERMS OFFSET MAJOR:MINOR INODE   PATH" */
static void parse_mapping(char *line, ProcessEvent *event)
{
	event->start = g_ascii_strtoull(line, &line, 16);
	event->end = g_ascii_strtoull(line + 1, &line, 16);
	event->offset = g_ascii_strtoull(line + 6, &line, 16);

	guint major = g_ascii_strtoull(line, &line, 16);
	guint minor = g_ascii_strtoull(line + 1, &line, 16);

	event->device = makedev(major, minor);
	event->inode = g_ascii_strtoull(line, &line, 10);
	line[strcspn(line, "\n")] = 0;
	event->path = line + strspn(line, " ");
}

typedef struct {
	pid_t tid;
	const char *name; /* what the wanted lines hold, or NULL for the executable mappings */
	GPtrArray *lines;
	guint64 address; /* if set, only the mapping that holds it is wanted */
} MapsRead;

static void read_maps(void *job)
{
	MapsRead *read = job;
	g_autofree char *path = g_strdup_printf("/proc/%d/maps", read->tid);
	g_autoptr(FILE) file = fopen(path, "re");
	g_autofree char *line = NULL;
	size_t capacity = 0;

	while (file && getline(&line, &capacity, file) > 0) {
		const char *permissions = strchr(line, ' ');

		if (read->address) {
			char *dash;

			if (g_ascii_strtoull(line, &dash, 16) > read->address)
				break;
			if (g_ascii_strtoull(dash + 1, NULL, 16) > read->address)
				g_ptr_array_add(read->lines, g_strdup(line));
		} else if (read->name ? strstr(line, read->name) != NULL
				      : permissions && strnlen(permissions, 6) == 6 &&
						permissions[3] == 'x')
			g_ptr_array_add(read->lines, g_strdup(line));
	}
}

static void maps_read_free(void *job)
{
	g_ptr_array_unref(((MapsRead *)job)->lines);
	g_free(job);
}

static gboolean scan(StallGuard *guard, pid_t pid, pid_t tid, guint64 address,
		     void (*report)(void *context, const ProcessEvent *event), void *context)
{
	MapsRead *read = g_new(MapsRead, 1);
	ProcessEvent event = {.kind = PROCESS_MAPPED, .pid = pid, .tid = tid};

	*read = (MapsRead){tid, NULL, g_ptr_array_new_with_free_func(g_free), address};
	if (!stall_guard_run(guard, pid, read_maps, read, maps_read_free))
		return FALSE;

	gboolean is_read = read->lines->len > 0;

	for (guint i = 0; i < read->lines->len; i++) {
		parse_mapping(read->lines->pdata[i], &event);
		report(context, &event);
	}
	maps_read_free(read);
	return is_read;
}

gboolean procfs_scan(StallGuard *guard, pid_t pid, pid_t tid,
		     void (*report)(void *context, const ProcessEvent *event), void *context)
{
	return scan(guard, pid, tid, 0, report, context);
}

void procfs_scan_at(StallGuard *guard, pid_t pid, pid_t tid, guint64 address,
		    void (*report)(void *context, const ProcessEvent *event), void *context)
{
	scan(guard, pid, tid, address, report, context);
}

guint64 procfs_find_mapping(StallGuard *guard, pid_t pid, pid_t tid, const char *name)
{
	MapsRead *read = g_new(MapsRead, 1);

	*read = (MapsRead){tid, g_intern_string(name), g_ptr_array_new_with_free_func(g_free), 0};
	if (!stall_guard_run(guard, pid, read_maps, read, maps_read_free))
		return 0;

	guint64 start = read->lines->len ? g_ascii_strtoull(read->lines->pdata[0], NULL, 16) : 0;

	maps_read_free(read);
	return start;
}

typedef struct {
	pid_t tid;
	Elf64_auxv_t vector[64];
} AuxvRead;

/* Opening the file waits for an exec to finish. */
static void read_auxv(void *job)
{
	AuxvRead *read = job;
	g_autofree char *path = g_strdup_printf("/proc/%d/auxv", read->tid);
	g_autofree char *bytes = NULL;
	gsize size;

	if (g_file_get_contents(path, &bytes, &size, NULL))
		memcpy(read->vector, bytes, MIN(size, sizeof(read->vector)));
}

void procfs_program_headers(StallGuard *guard, pid_t pid, pid_t tid, guint64 *address,
			    guint64 *count)
{
	AuxvRead *read = g_new0(AuxvRead, 1);

	read->tid = tid;
	if (!stall_guard_run(guard, pid, read_auxv, read, g_free))
		return;
	for (guint i = 0; i < G_N_ELEMENTS(read->vector); i++) {
		if (read->vector[i].a_type == AT_PHDR)
			*address = read->vector[i].a_un.a_val;
		if (read->vector[i].a_type == AT_PHNUM)
			*count = read->vector[i].a_un.a_val;
	}
	g_free(read);
}
