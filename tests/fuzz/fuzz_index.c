/* An index from the cache. Its checksums are mended first, or nothing would get past them. */
#include <sys/mman.h>
#include <unistd.h>

#include "base/fd.h"
#include "elf/index.h"
#include "elf/index_format.h"

int LLVMFuzzerTestOneInput(const guint8 *data, size_t size)
{
	g_autofree guint8 *bytes = g_memdup2(data, size);
	g_auto(Fd) fd = memfd_create("index", 0);
	IndexBlock *block;

	for (gsize at = 0;
	     (block = (IndexBlock *)index_block_at(cursor_of(bytes, size), at, FALSE));
	     at += block->size)
		block->checksum = index_block_checksum(block);

	DebugIndex *index = write(fd, bytes, size) > 0 ? debug_index_map(fd) : NULL;

	for (guint64 address = 0; index && address < 64; address++) {
		SourceFrame frames[FRAMES_MAX];

		for (int i = debug_index_frames(index, address, frames); i-- > 0;)
			g_assert_cmpuint(strlen(frames[i].name) + strlen(frames[i].file), <,
					 2 * size);
	}
	if (index)
		debug_index_is_sound(index);
	debug_index_free(index);
	return 0;
}
