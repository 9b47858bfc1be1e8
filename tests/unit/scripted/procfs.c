/* process/procfs.h, from the script. */
#include "tests/unit/scripted/script.h"

#include "process/procfs.h"

/* Most of these have no use for their arguments. */
#pragma GCC diagnostic ignored "-Wunused-parameter"

char *procfs_read(pid_t pid, const char *name)
{
	const ScriptedProcess *process = &script.processes[pid];

	if (!process->is_alive)
		return NULL;
	return g_str_equal(name, "comm") ? g_strdup("app\n")
					 : g_strdup_printf("0::/%s\n", process->cgroup ?: "");
}

gboolean procfs_is_alive(pid_t pid)
{
	return script.processes[pid].is_alive;
}

pid_t procfs_live_thread(pid_t pid)
{
	return script.processes[pid].is_alive ? pid : 0;
}

char *procfs_executable(pid_t tid)
{
	return g_strdup("/app");
}

gboolean procfs_scan(StallGuard *guard, pid_t pid, pid_t tid,
		     void (*report)(void *context, const ProcessEvent *event), void *context)
{
	ScriptedProcess *process = &script.processes[pid];

	process->scans++;
	report(context,
	       &(ProcessEvent){PROCESS_MAPPED, .pid = pid, .tid = tid, .start = process->start,
			       .end = process->start + SCRIPT_FILE_SIZE,
			       .path = process->file->path});
	return TRUE;
}

void procfs_program_headers(StallGuard *guard, pid_t pid, pid_t tid, guint64 *address,
			    guint64 *count)
{
	*address = *count = 0;
}

void procfs_scan_at(StallGuard *guard, pid_t pid, pid_t tid, guint64 address,
		    void (*report)(void *context, const ProcessEvent *event), void *context)
{
}

guint64 procfs_find_mapping(StallGuard *guard, pid_t pid, pid_t tid, const char *name)
{
	return 0;
}
