#include "process/process.h"

#include "process/procfs.h"

Process *process_new(pid_t pid, guint64 born)
{
	Process *process = g_rc_box_new0(Process);

	process->pid = process->thread = pid;
	process->born = process->active = born;
	return process;
}

Process *process_ref(Process *process)
{
	return g_rc_box_acquire(process);
}

static void process_clear(void *data)
{
	Process *process = data;

	for (guint i = 0; i < SLOT_COUNT; i++)
		if (process->slots[i].data)
			process->slots[i].free(process->slots[i].data);
	space_unref(process->space);
	root_unref(process->root);
	g_free(process->executable);
	g_clear_pointer(&process->cgroups, g_ref_string_release);
}

void process_unref(Process *process)
{
	if (process)
		g_rc_box_release_full(process, process_clear);
}

void *process_slot(Process *process, ProcessSlot slot, gsize size, GDestroyNotify free)
{
	if (!process->slots[slot].data) {
		process->slots[slot].data = g_malloc0(size);
		process->slots[slot].free = free;
	}
	return process->slots[slot].data;
}

gboolean process_read(const Process *process, guint64 address, void *buffer, gsize size)
{
	return !process->ended && procfs_read_memory(process->thread, address, buffer, size);
}
