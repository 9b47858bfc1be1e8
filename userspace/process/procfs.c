#include "process/procfs.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/sysmacros.h>
#include <sys/uio.h>
#include <unistd.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(FILE, fclose)

char *procfs_read(pid_t pid, const char *name)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/%s", pid, name);
	char *text = NULL;

	g_file_get_contents(path, &text, NULL, NULL);
	return text;
}

GArray *procfs_threads(pid_t pid)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/task", pid);
	g_autoptr(GDir) directory = g_dir_open(path, 0, NULL);
	GArray *threads = g_array_new(FALSE, FALSE, sizeof(pid_t));

	for (const char *name; directory && (name = g_dir_read_name(directory));)
		g_array_append_vals(threads, &(pid_t){(pid_t)strtol(name, NULL, 10)}, 1);
	return threads;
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
static gboolean parse_mapping(char *line, ProcessEvent *event)
{
	event->start = g_ascii_strtoull(line, &line, 16);
	event->end = g_ascii_strtoull(line + 1, &line, 16);
	if (strnlen(line, 6) < 6 || line[3] != 'x')
		return FALSE;
	event->offset = g_ascii_strtoull(line + 6, &line, 16);

	guint major = g_ascii_strtoull(line, &line, 16);
	guint minor = g_ascii_strtoull(line + 1, &line, 16);

	event->device = makedev(major, minor);
	event->inode = g_ascii_strtoull(line, &line, 10);
	line[strcspn(line, "\n")] = 0;
	event->path = line + strspn(line, " ");
	return TRUE;
}

void procfs_scan(pid_t pid, pid_t tid, void (*report)(void *context, const ProcessEvent *event),
		 void *context)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/maps", tid);
	g_autoptr(FILE) file = fopen(path, "re");
	g_autofree char *line = NULL;
	size_t capacity = 0;
	ProcessEvent event = {.kind = PROCESS_MAPPED, .pid = pid, .tid = tid};

	while (file && getline(&line, &capacity, file) > 0)
		if (parse_mapping(line, &event))
			report(context, &event);
}

gboolean procfs_read_memory(pid_t tid, guint64 address, void *buffer, gsize size)
{
	struct iovec local = {buffer, size}, remote = {GSIZE_TO_POINTER(address), size};

	return process_vm_readv(tid, &local, 1, &remote, 1, 0) == (gssize)size;
}
