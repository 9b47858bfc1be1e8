#include "runtime/hotspot/memory.h"

#define PAGE 4096U
#define MAX_PAGES 256

gsize jvm_read_some(const JvmMemory *memory, guint64 address, void *buffer, gsize size)
{
	gsize on_page = PAGE - address % PAGE;

	if (jvm_read(memory, address, buffer, size))
		return size;
	return on_page < size && jvm_read(memory, address, buffer, on_page) ? on_page : 0;
}

const char *jvm_string(const JvmMemory *memory, guint64 address, char text[JVM_STRING_SIZE])
{
	text[address ? jvm_read_some(memory, address, text, JVM_STRING_SIZE - 1) : 0] = '\0';
	return text;
}

static const guint8 *snapshot_page(const JvmSnapshot *snapshot, guint64 start)
{
	const guint8 *known = g_hash_table_lookup(snapshot->pages, GSIZE_TO_POINTER(start));

	if (known)
		return known;

	g_autofree guint8 *page = g_malloc(PAGE);

	if (!jvm_read(snapshot->source, start, page, PAGE))
		return NULL;
	if (g_hash_table_size(snapshot->pages) == MAX_PAGES)
		g_hash_table_remove_all(snapshot->pages);
	g_hash_table_insert(snapshot->pages, GSIZE_TO_POINTER(start), page);
	return g_steal_pointer(&page);
}

static gboolean snapshot_read(const void *context, guint64 address, void *buffer, gsize size)
{
	for (gsize done = 0, part; done < size; done += part) {
		gsize offset = (address + done) % PAGE;
		const guint8 *page = snapshot_page(context, address + done - offset);

		if (!page)
			return FALSE;
		part = MIN(size - done, PAGE - offset);
		memcpy((guint8 *)buffer + done, page + offset, part);
	}
	return TRUE;
}

void jvm_snapshot_init(JvmSnapshot *snapshot, const JvmMemory *source)
{
	*snapshot = (JvmSnapshot){
		{snapshot_read, snapshot}, source, g_hash_table_new_full(NULL, NULL, NULL, g_free)};
}

void jvm_snapshot_clear(JvmSnapshot *snapshot)
{
	g_clear_pointer(&snapshot->pages, g_hash_table_unref);
}
