#include "elf/index.h"

#include <libdeflate.h>
#include <sys/mman.h>
#include <unistd.h>

#include "elf/index_format.h"

struct DebugIndex {
	Cursor file;
	const IndexBlock *directory;
	GHashTable *verified; /* offsets of blocks */
};

guint32 index_block_checksum(const IndexBlock *block)
{
	return libdeflate_crc32(0, &block->size, block->size - sizeof(block->checksum));
}

const IndexBlock *index_block_at(Cursor file, guint64 offset, gboolean verify)
{
	cursor_seek(&file, offset);

	const IndexBlock *block = (const void *)file.at;

	if (offset % 8 || cursor_left(&file) < sizeof(*block) || block->size > cursor_left(&file) ||
	    block->size < sizeof(*block) + (guint64)block->row_count * sizeof(IndexRow) +
				  (guint64)block->site_count * sizeof(IndexSite))
		return NULL;
	return !verify || block->checksum == index_block_checksum(block) ? block : NULL;
}

DebugIndex *debug_index_map(int fd)
{
	off_t size = lseek(fd, 0, SEEK_END);
	void *bytes = size > 0 ? mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0) : MAP_FAILED;

	if (bytes == MAP_FAILED)
		return NULL;

	DebugIndex *index = g_new(DebugIndex, 1);
	Cursor end = cursor_of(bytes, size);

	*index = (DebugIndex){.file = end, .verified = g_hash_table_new(NULL, NULL)};
	cursor_seek(&end, size - sizeof(guint64));
	index->directory = index_block_at(index->file, cursor_u64(&end), TRUE);
	if (!index->directory || index->directory->next_unit != INDEX_NONE)
		g_clear_pointer(&index, debug_index_free);
	return index;
}

void debug_index_free(DebugIndex *index)
{
	if (!index)
		return;
	munmap((void *)index->file.start, cursor_left(&index->file));
	g_hash_table_unref(index->verified);
	g_free(index);
}

void debug_index_trim(DebugIndex *index)
{
	if (index)
		madvise((void *)index->file.start, cursor_left(&index->file), MADV_DONTNEED);
}

static const IndexRow *rows_of(const IndexBlock *block)
{
	return (const IndexRow *)(block + 1);
}

static const IndexBlock *verified_block(DebugIndex *index, guint32 offset)
{
	gboolean is_new = !g_hash_table_contains(index->verified, GUINT_TO_POINTER(offset));
	const IndexBlock *block = index_block_at(index->file, offset, is_new);

	if (block && is_new)
		g_hash_table_add(index->verified, GUINT_TO_POINTER(offset));
	return block;
}

gboolean debug_index_is_sound(DebugIndex *index)
{
	for (guint32 i = 0; i < index->directory->row_count; i++) {
		guint32 offset = rows_of(index->directory)[i].site;

		if (offset == INDEX_NONE ||
		    g_hash_table_contains(index->verified, GUINT_TO_POINTER(offset)))
			continue;
		if (!verified_block(index, offset))
			return FALSE;
		debug_index_trim(index);
	}
	return TRUE;
}

static const IndexRow *find_row(const IndexBlock *block, guint64 address)
{
	const IndexRow *rows = rows_of(block);
	guint32 low = 0, high = address < block->base ? 0 : block->row_count;

	while (low < high) {
		guint32 middle = low + (high - low) / 2;

		if (rows[middle].start <= address - block->base)
			low = middle + 1;
		else
			high = middle;
	}
	return low ? &rows[low - 1] : NULL;
}

static const char *string_at(Cursor strings, guint32 offset)
{
	cursor_seek(&strings, offset);
	return cursor_string(&strings);
}

int debug_index_frames(DebugIndex *index, guint64 address, SourceFrame frames[FRAMES_MAX])
{
	const IndexRow *entry = find_row(index->directory, address);

	if (!entry || entry->site == INDEX_NONE)
		return 0;

	const IndexBlock *block = verified_block(index, entry->site);
	const IndexRow *row = block ? find_row(block, address) : NULL;

	if (!row)
		return -1;

	const IndexSite *sites = (const IndexSite *)(rows_of(block) + block->row_count);
	const char *text = (const char *)(sites + block->site_count);
	Cursor strings = cursor_of(text, (const char *)block + block->size - text);
	guint32 line = row->line;
	int length = 0;

	for (guint32 at = row->site; at != INDEX_NONE; at = sites[at].caller) {
		if (at >= block->site_count || length == FRAMES_MAX)
			return -1;
		frames[length++] = (SourceFrame){string_at(strings, sites[at].name),
						 string_at(strings, sites[at].file), line,
						 sites[at].start_line};
		line = sites[at].caller_line;
	}
	return length;
}
