#include "collector/residence.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/fd.h"
#include "process/procfs.h"

/* Bits of an entry of /proc/PID/pagemap. */
#define PRESENT (1ULL << 63)
#define SWAPPED (1ULL << 62)
#define NOT_ANONYMOUS (1ULL << 61)
#define EXCLUSIVE (1ULL << 56)
#define FRAME_NUMBER ((1ULL << 55) - 1) /* 0 without CAP_SYS_ADMIN */

/* A sample is taken before its fault is served. */
#define LONGEST_FAULT (100 * MILLISECOND)

typedef struct {
	pid_t pid;
	guint count;
	gint64 total;	 /* negative unless all was read */
	guint64 pages[]; /* each a page's number, and then its entry */
} PageReading;

static guint32 page_shift(void)
{
	return g_bit_storage(sysconf(_SC_PAGESIZE) - 1);
}

static void add_aligned(LiveSet *set, LiveRange range, enum range_kind kind, guint32 shift,
			guint64 least_weight)
{
	range.kind = kind;
	range.size = 1ULL << shift;
	range.address &= ~(range.size - 1);
	if (kind == RANGE_REGION)
		range.weight *= range.size / MEMORY_INTERVAL;
	if (live_range_survives(&range, least_weight))
		live_set_add(set, &range);
	else
		live_set_remove(set, kind, range.address);
}

void residence_add_fault(LiveSet *set, const LiveRange *fault, guint64 least_weight)
{
	if (is_sampled_page(fault->origin->head.process->pid, fault->address, page_shift()))
		add_aligned(set, *fault, RANGE_PAGE, page_shift(), least_weight);
	if (fault->kind == RANGE_REGION)
		add_aligned(set, *fault, RANGE_REGION, huge_page_shift(page_shift()), least_weight);
}

static void read_entries(void *job)
{
	PageReading *reading = job;
	pid_t thread = procfs_live_thread(reading->pid);
	g_autofree char *path = g_strdup_printf("/proc/%d/pagemap", thread);
	g_auto(Fd) pagemap = open(path, O_RDONLY | O_CLOEXEC);

	for (guint64 *page = reading->pages; page < reading->pages + reading->count; page++)
		if (pread(pagemap, page, sizeof(*page), (off_t)(*page * sizeof(*page))) !=
		    sizeof(*page))
			*page = 0; /* it is no address of the process, or the process has gone */

	g_autofree char *status = pagemap < 0 ? NULL : procfs_read(thread, "status");
	const char *line = status ? strstr(status, "\nRssAnon:") : NULL;

	if (line)
		reading->total = g_ascii_strtoll(line + strlen("\nRssAnon:"), NULL, 10) * 1024;
}

/* Asks for each page, and for the first and the last of each region. */
static PageReading *reading_new(const Process *process, const GPtrArray *ranges)
{
	PageReading *reading = g_malloc(sizeof(*reading) + 2 * sizeof(guint64) * ranges->len);
	guint32 shift = page_shift();

	*reading = (PageReading){process->pid, 0, -1};
	for (guint i = 0; i < ranges->len; i++) {
		const LiveRange *range = ranges->pdata[i];

		reading->pages[reading->count++] = range->address >> shift;
		if (range->kind == RANGE_REGION)
			reading->pages[reading->count++] =
				(range->address + range->size - 1) >> shift;
	}
	return reading;
}

static gboolean is_anonymous(guint64 entry)
{
	return (entry & (PRESENT | NOT_ANONYMOUS)) == PRESENT;
}

/* The page of zeroes is present, and is nobody's. One that a fork has shared stays its owner's. */
static gboolean is_owned(const LiveRange *range, guint64 entry)
{
	return is_anonymous(entry) && (entry & EXCLUSIVE || range->counted);
}

/* Without frame numbers, only a process whose every fault was seen can be judged. */
static gboolean is_huge(const Process *process, const LiveRange *region, const guint64 entries[2])
{
	guint64 pages = region->size >> page_shift();
	guint64 first = entries[0] & FRAME_NUMBER, last = entries[1] & FRAME_NUMBER;

	return is_anonymous(entries[0]) && is_anonymous(entries[1]) &&
	       (first ? first % pages == 0 && last == first + pages - 1
		      : process->was_seen_starting);
}

/*
 * A huge page is its first toucher's, but for the pages in it that had later faults of their own.
 * `next` is the first page that no earlier region has passed.
 */
static void count_huge_page(LiveRange *region, const GPtrArray *ranges, guint *next)
{
	guint64 part = region->weight / (region->size / MEMORY_INTERVAL);

	region->counted = region->weight;
	for (LiveRange *page; (page = ranges->pdata[*next])->kind == RANGE_PAGE &&
			      page->address < region->address + region->size;
	     ++*next) {
		if (page->address < region->address)
			continue;
		if (page->origin->head.time > region->origin->head.time)
			region->counted -= MIN(region->counted, page->counted ? part : 0);
		else
			page->counted = 0;
	}
}

gboolean residence_read(LiveSet *set, const Process *process, guint64 now, guint64 least,
			guint64 *total)
{
	g_autoptr(GPtrArray) ranges = live_set_ranges(set), gone = g_ptr_array_new();
	PageReading *job = process->ended ? NULL : reading_new(process, ranges);

	if (!job || !stall_guard_run(process->guard, process->pid, read_entries, job, g_free))
		return FALSE;

	g_autofree PageReading *reading = job;
	const guint64 *entry = reading->pages;

	if (reading->total < (gint64)least)
		return FALSE;
	for (guint i = 0, next_page = 0; i < ranges->len; i++) {
		LiveRange *range = ranges->pdata[i];
		gboolean is_page = range->kind == RANGE_PAGE;
		gboolean is_there = is_page ? is_anonymous(*entry) || *entry & SWAPPED
					    : is_huge(process, range, entry);

		if (!is_there || !is_owned(range, *entry))
			range->counted = 0;
		else if (is_page)
			range->counted = range->weight;
		else
			count_huge_page(range, ranges, &next_page);
		if (!is_there && range->origin->head.time + LONGEST_FAULT < now)
			g_ptr_array_add(gone, range);
		entry += is_page ? 1 : 2;
	}
	for (guint i = 0; i < gone->len; i++) {
		const LiveRange *range = gone->pdata[i];

		live_set_remove(set, range->kind, range->address);
	}
	*total = reading->total;
	return TRUE;
}

static gboolean are_neighbours(const GPtrArray *ranges, guint second)
{
	const LiveRange *one = second && second < ranges->len ? ranges->pdata[second - 1] : NULL;

	return one && one->kind == RANGE_REGION &&
	       one->address + one->size == ((const LiveRange *)ranges->pdata[second])->address;
}

guint64 residence_assume(LiveSet *set, guint64 read_at)
{
	g_autoptr(GPtrArray) ranges = live_set_ranges(set);

	for (guint i = 0, next_page = 0; i < ranges->len; i++) {
		LiveRange *range = ranges->pdata[i];

		if (range->origin->head.time <= read_at || !range->came_with_growth)
			continue;
		if (range->kind == RANGE_PAGE)
			range->counted = range->weight;
		else if (are_neighbours(ranges, i) && are_neighbours(ranges, i + 1))
			count_huge_page(range, ranges, &next_page);
	}
	return live_set_total(set);
}
