#include "process/process.h"

#include <elf.h>

#include "process/procfs.h"

#define MAX_SEGMENTS 64
#define MAX_DYNAMIC_ENTRIES 256

gboolean process_gather(const Process *process, const struct iovec *ranges, guint count,
			void *buffer)
{
	gsize size = 0;

	for (guint i = 0; i < count; i++)
		size += ranges[i].iov_len;
	return !process->ended && stall_guard_read(process->guard, process->pid, process->thread,
						   ranges, count, buffer) == size;
}

gboolean process_read(const Process *process, guint64 address, void *buffer, gsize size)
{
	return process_gather(process, &(struct iovec){GSIZE_TO_POINTER(address), size}, 1, buffer);
}

gboolean process_is_stalled(const Process *process)
{
	return !process->ended && stall_guard_is_stalled(process->guard, process->pid);
}

static guint64 find_debug_entry(const Process *process, guint64 address, guint64 size)
{
	Elf64_Dyn entries[MAX_DYNAMIC_ENTRIES];
	guint count = MIN(size / sizeof(*entries), G_N_ELEMENTS(entries));

	if (!process_read(process, address, entries, count * sizeof(*entries)))
		return 0;
	for (guint i = 0; i < count; i++)
		if (entries[i].d_tag == DT_DEBUG)
			return address + i * sizeof(*entries) + offsetof(Elf64_Dyn, d_un);
	return 0;
}

guint64 process_loader_slot(const Process *process)
{
	Elf64_Phdr segments[MAX_SEGMENTS];
	guint64 address = 0, count = 0, bias = 0;

	if (!process->ended)
		procfs_program_headers(process->guard, process->pid, process->thread, &address,
				       &count);
	if (!count || count > MAX_SEGMENTS ||
	    !process_read(process, address, segments, count * sizeof(*segments)))
		return 0;
	for (guint i = 0; i < count; i++) {
		if (segments[i].p_type == PT_PHDR)
			bias = address - segments[i].p_vaddr;
		if (segments[i].p_type == PT_DYNAMIC)
			return find_debug_entry(process, bias + segments[i].p_vaddr,
						segments[i].p_memsz);
	}
	return 0;
}
