#include "runtime/memory.h"

static gboolean read_process(const void *process, guint64 address, void *buffer, gsize size)
{
	return process_read(process, address, buffer, size);
}

static gboolean gather_process(const void *process, const struct iovec *ranges, guint count,
			       void *buffer)
{
	return process_gather(process, ranges, count, buffer);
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
	struct iovec ranges[MEMORY_MAX_FACTS] = {0};
	guint8 expected[MEMORY_MAX_FACTS * sizeof(guint64)], found[sizeof(expected)];
	gsize size = 0;

	for (guint i = 0; i < count; size += facts[i++].size) {
		ranges[i] = (struct iovec){GSIZE_TO_POINTER(facts[i].address), facts[i].size};
		memcpy(expected + size, &facts[i].value, facts[i].size);
		if (!memory->gather &&
		    !memory_read(memory, facts[i].address, found + size, facts[i].size))
			return FALSE;
	}
	return (!memory->gather || memory->gather(memory->context, ranges, count, found)) &&
	       !memcmp(expected, found, size);
}
