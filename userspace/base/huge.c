#include "base/huge.h"

#include <malloc.h>
#include <sys/mman.h>
#include <unistd.h>

/* Its last huge page then wastes at most a quarter. */
#define LEAST_BYTES (8 << 20)

void *huge_advise(void *block)
{
	gsize size = malloc_usable_size(block);

	if (size >= LEAST_BYTES) {
		/* All of its pages: realloc() cannot move a mapping that has been split. */
		gsize before = (guintptr)block % getpagesize();

		madvise((char *)block - before, before + size, MADV_HUGEPAGE);
	}
	return block;
}
