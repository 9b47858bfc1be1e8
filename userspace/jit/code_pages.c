#include "jit/code_pages.h"

#define PAGE_SIZE_READ 4096U
/* Each copy goes on into the next page, so that no instruction is cut in two. */
#define OVERLAP 16U
#define PAGE_SETS 16
#define PAGE_WAYS 4

typedef struct {
	pid_t pid;
	guint32 size;
	guint64 born, start, read_at, used;
	guint8 bytes[PAGE_SIZE_READ + OVERLAP];
} CodePage;

struct CodePages {
	guint64 uses;
	CodePage *sets[PAGE_SETS][PAGE_WAYS];
};

CodePages *code_pages_new(void)
{
	return g_new0(CodePages, 1);
}

void code_pages_free(CodePages *pages)
{
	for (guint i = 0; pages && i < PAGE_SETS * PAGE_WAYS; i++)
		g_free(pages->sets[i / PAGE_WAYS][i % PAGE_WAYS]);
	g_free(pages);
}

static gboolean is_copy_of(const CodePage *page, const Process *process, guint64 start)
{
	return page && page->start == start && page->pid == process->pid &&
	       page->born == process->born;
}

/* Its copy, or else the place of the one that was used longest ago. */
static CodePage **place_for(CodePages *pages, const Process *process, guint64 start)
{
	CodePage **set = pages->sets[start / PAGE_SIZE_READ % PAGE_SETS], **oldest = set;

	for (CodePage **way = set; way < set + PAGE_WAYS; way++) {
		if (!*way || is_copy_of(*way, process, start))
			return way;
		if ((*way)->used < (*oldest)->used)
			oldest = way;
	}
	return oldest;
}

static void read_page(CodePage **place, const Process *process, guint64 start, guint64 now)
{
	CodePage page = {process->pid, sizeof(page.bytes), process->born, start, .read_at = now};

	if (!process_read(process, start, page.bytes, page.size))
		page.size = process_read(process, start, page.bytes, PAGE_SIZE_READ)
				    ? PAGE_SIZE_READ
				    : 0;
	if (page.size) {
		g_free(*place);
		*place = g_memdup2(&page, sizeof(page));
	} else if (is_copy_of(*place, process, start)) {
		(*place)->read_at = now;
	}
}

Cursor code_pages_at(CodePages *pages, const Process *process, guint64 address, guint64 since,
		     guint64 now)
{
	guint offset = address % PAGE_SIZE_READ;
	guint64 start = address - offset;
	CodePage **place = place_for(pages, process, start);

	if (!is_copy_of(*place, process, start) || (*place)->read_at < MIN(since, now))
		read_page(place, process, start, now);
	if (!is_copy_of(*place, process, start))
		return cursor_of(NULL, 0);
	(*place)->used = ++pages->uses;
	return cursor_of((*place)->bytes + offset, (*place)->size - offset);
}
