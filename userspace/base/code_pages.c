#include "base/code_pages.h"

#include <glib.h>
#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

static int release_object(struct dl_phdr_info *object, G_GNUC_UNUSED size_t size,
			  G_GNUC_UNUSED void *context)
{
	guintptr within_page = sysconf(_SC_PAGESIZE) - 1;

	for (guint i = 0; i < object->dlpi_phnum; i++) {
		const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
		guintptr start = object->dlpi_addr + segment->p_vaddr;
		/* A page at either end may be shared with writable data. */
		guintptr first = (start + within_page) & ~within_page;
		guintptr end = (start + segment->p_filesz) & ~within_page;

		if (segment->p_type == PT_LOAD && !(segment->p_flags & PF_W) && first < end)
			madvise((void *)first, end - first, MADV_DONTNEED);
	}
	return 0;
}

void code_pages_release(void)
{
	dl_iterate_phdr(release_object, NULL);
}
