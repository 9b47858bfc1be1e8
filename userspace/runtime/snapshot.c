#include "runtime/snapshot.h"

#define MAX_PAGES 128

static const guint8 *page_at(Snapshot *snapshot, guint64 start)
{
	snapshot->pages = snapshot->pages ?: g_hash_table_new_full(NULL, NULL, NULL, g_free);

	const guint8 *known = g_hash_table_lookup(snapshot->pages, GSIZE_TO_POINTER(start));

	if (known)
		return known;

	g_autofree guint8 *page = g_malloc(MEMORY_PAGE);

	if (!start || !memory_read(snapshot->source, start, page, MEMORY_PAGE))
		return NULL;
	if (g_hash_table_size(snapshot->pages) == MAX_PAGES)
		g_hash_table_remove_all(snapshot->pages);
	g_hash_table_insert(snapshot->pages, GSIZE_TO_POINTER(start), page);
	return g_steal_pointer(&page);
}

static gboolean read_pages(const void *context, guint64 address, void *buffer, gsize size)
{
	Snapshot *snapshot = (Snapshot *)context;

	if (size > MEMORY_PAGE)
		return memory_read(snapshot->source, address, buffer, size);
	for (gsize done = 0, part; done < size; done += part) {
		gsize offset = (address + done) % MEMORY_PAGE;
		const guint8 *page = page_at(snapshot, address + done - offset);

		if (!page)
			return FALSE;
		part = MIN(size - done, MEMORY_PAGE - offset);
		memcpy((guint8 *)buffer + done, page + offset, part);
	}
	return TRUE;
}

void snapshot_init(Snapshot *snapshot, const Memory *source)
{
	*snapshot = (Snapshot){{read_pages, snapshot, NULL}, source, NULL};
}

void snapshot_clear(Snapshot *snapshot)
{
	g_clear_pointer(&snapshot->pages, g_hash_table_unref);
}
