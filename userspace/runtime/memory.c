#include "runtime/memory.h"

static gboolean read_process(const void *process, guint64 address, void *buffer, gsize size)
{
	return process_read(process, address, buffer, size);
}

static gboolean gather_process(const void *context, const struct iovec *ranges,
			       const struct iovec *buffers, guint count)
{
	const Process *process = context;
	gsize size = 0;

	for (guint i = 0; i < count; i++)
		size += ranges[i].iov_len;
	return !process->ended &&
	       process_vm_readv(process->thread, buffers, count, ranges, count, 0) == (gssize)size;
}

Memory memory_of(const Process *process)
{
	return (Memory){read_process, process, gather_process};
}

gsize memory_read_some(const Memory *memory, guint64 address, void *buffer, gsize size)
{
	gsize on_page = MEMORY_PAGE - address % MEMORY_PAGE;

	if (memory_read(memory, address, buffer, size))
		return size;
	return on_page < size && memory_read(memory, address, buffer, on_page) ? on_page : 0;
}

const char *memory_string(const Memory *memory, guint64 address, char text[MEMORY_STRING_SIZE])
{
	text[address ? memory_read_some(memory, address, text, MEMORY_STRING_SIZE - 1) : 0] = '\0';
	return text;
}

gboolean memory_confirm(const Memory *memory, const MemoryFact *facts, guint count)
{
	struct iovec ranges[MEMORY_MAX_FACTS] = {0}, buffers[MEMORY_MAX_FACTS] = {0};
	guint64 values[MEMORY_MAX_FACTS] = {0};

	for (guint i = 0; i < count; i++) {
		ranges[i] = (struct iovec){GSIZE_TO_POINTER(facts[i].address), facts[i].size};
		buffers[i] = (struct iovec){&values[i], facts[i].size};
		if (!memory->gather &&
		    !memory_read(memory, facts[i].address, &values[i], facts[i].size))
			return FALSE;
	}
	if (memory->gather && !memory->gather(memory->context, ranges, buffers, count))
		return FALSE;
	for (guint i = 0; i < count; i++)
		if (values[i] != facts[i].value)
			return FALSE;
	return TRUE;
}
