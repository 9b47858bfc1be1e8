#include "capture/process_list.h"

#include <unistd.h>

#include "process/procfs.h"

#define NAME_BYTES 15

typedef struct {
	pid_t pid, parent;
	char name[NAME_BYTES + 1];
} ListedProcess;

/* /proc/PID/stat starts "PID (NAME) STATE PARENT". */
static GArray *list_processes(void)
{
	g_autoptr(GDir) directory = g_dir_open("/proc", 0, NULL);
	GArray *all = g_array_new(FALSE, FALSE, sizeof(ListedProcess));

	for (const char *entry; directory && (entry = g_dir_read_name(directory));) {
		ListedProcess process = {.pid = (pid_t)g_ascii_strtoll(entry, NULL, 10)};
		g_autofree char *text = process.pid && process.pid != getpid()
						? procfs_read(process.pid, "stat")
						: NULL;
		char *name = text ? strchr(text, '(') : NULL,
		     *end = text ? strrchr(text, ')') : NULL;

		if (!name || !end || strlen(end) < strlen(") S "))
			continue;
		process.parent = (pid_t)g_ascii_strtoll(end + strlen(") S "), NULL, 10);
		*end = '\0';
		g_strlcpy(process.name, name + 1, sizeof(process.name));
		g_array_append_val(all, process);
	}
	return all;
}

void process_list_add_descendants(GArray *pids)
{
	g_autoptr(GArray) all = list_processes();
	g_autoptr(GHashTable) known = g_hash_table_new(NULL, NULL);
	guint before;

	for (guint i = 0; i < pids->len; i++)
		g_hash_table_add(known, GINT_TO_POINTER(g_array_index(pids, pid_t, i)));
	/* A child's pid can be lower than its parent's, once the numbers have wrapped around. */
	do {
		before = pids->len;
		for (guint i = 0; i < all->len; i++) {
			const ListedProcess *process = &g_array_index(all, ListedProcess, i);

			if (g_hash_table_contains(known, GINT_TO_POINTER(process->parent)) &&
			    g_hash_table_add(known, GINT_TO_POINTER(process->pid)))
				g_array_append_val(pids, process->pid);
		}
	} while (pids->len > before);
}

static gboolean runs_file(pid_t pid, const char *name)
{
	g_autofree char *link = g_strdup_printf("/proc/%d/exe", pid);
	g_autofree char *path = g_file_read_link(link, NULL);
	g_autofree char *ending = g_strconcat(*name == '/' ? "" : "/", name, NULL);
	g_autofree char *replaced = g_strconcat(ending, " (deleted)", NULL);

	return path && (g_str_has_suffix(path, ending) || g_str_has_suffix(path, replaced));
}

GArray *process_list_named(const char *name)
{
	g_autoptr(GArray) all = list_processes();
	GArray *pids = g_array_new(FALSE, FALSE, sizeof(pid_t));

	for (guint i = 0; i < all->len; i++) {
		const ListedProcess *process = &g_array_index(all, ListedProcess, i);

		if ((g_str_equal(process->name, name) || runs_file(process->pid, name)) &&
		    procfs_is_alive(process->pid))
			g_array_append_val(pids, process->pid);
	}
	return pids;
}
