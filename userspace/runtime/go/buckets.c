#include "runtime/go/buckets.h"

#include <math.h>

#include "runtime/memory.h"

#define MAX_BUCKETS 200000
#define BUCKETS_A_READ 512
#define MEMORY_PROFILE 1

/* The runtime's `bucket`, which its stack and then its counts follow. */
typedef struct {
	guint64 next, older, type, hash, size, depth;
} BucketHeader;

/*
 * The first cycle is the published one, as of the last collection. The others wait for the next.
 * Each has the objects allocated and freed, and then their bytes.
 */
#define CYCLES 4
#define CYCLE_WORDS 4

typedef struct {
	guint64 words[CYCLES * CYCLE_WORDS];
} BucketCounts;

guint64 *go_buckets_read_calls(const GoBuckets *heap, const Process *process, const guint *indexes,
			       guint count)
{
	struct iovec ranges[GO_CALLS_A_READ];
	gsize total = 0;

	for (guint i = 0; i < count; i++) {
		const GoHeapBucket *bucket =
			&g_array_index(heap->buckets, GoHeapBucket, indexes[i]);

		ranges[i] = (struct iovec){GSIZE_TO_POINTER(bucket->address + sizeof(BucketHeader)),
					   bucket->depth * sizeof(guint64)};
		total += bucket->depth;
	}

	g_autofree guint64 *calls = g_new(guint64, total + 1);

	return !total || process_gather(process, ranges, count, calls) ? g_steal_pointer(&calls)
								       : NULL;
}

/* A page holds about ten buckets, and each of Go's processors fills pages of its own. */
#define CACHED_PAGES 32

typedef struct {
	guint64 address; /* 0 until it is read */
	guint8 bytes[MEMORY_PAGE];
} CachedPage;

/* A header never changes once it is in the list. */
static gboolean read_header(const Process *process, guint64 address, CachedPage *pages,
			    BucketHeader *header)
{
	CachedPage *page = &pages[address / MEMORY_PAGE % CACHED_PAGES];
	guint64 offset = address % MEMORY_PAGE, start = address - offset;

	if (!start || offset + sizeof(*header) > MEMORY_PAGE)
		return process_read(process, address, header, sizeof(*header));
	if (page->address != start && !process_read(process, start, page->bytes, MEMORY_PAGE))
		return FALSE;
	page->address = start;
	memcpy(header, page->bytes + offset, sizeof(*header));
	return TRUE;
}

/* Buckets are put at the head of the list, and never leave it. */
static GoHeapReading add_new_buckets(GoBuckets *heap, const Process *process, guint most)
{
	BucketHeader header;

	if (heap->next == heap->known) {
		if (!process_read(process, heap->list_at, &heap->head, sizeof(heap->head)))
			return GO_HEAP_UNREADABLE;
		heap->next = heap->head;
	}

	g_autofree CachedPage *pages =
		heap->next != heap->known ? g_new0(CachedPage, CACHED_PAGES) : NULL;

	for (; heap->next != heap->known; heap->next = header.older) {
		if (heap->buckets->len == MAX_BUCKETS)
			return GO_HEAP_TOO_LARGE;
		if (!most--)
			return GO_HEAP_UNFINISHED;
		if (!read_header(process, heap->next, pages, &header) ||
		    header.type != MEMORY_PROFILE || header.depth > GO_MAX_DEPTH)
			return GO_HEAP_UNREADABLE;
		g_array_append_vals(heap->buckets,
				    &(GoHeapBucket){heap->next, header.size, .depth = header.depth},
				    1);
	}
	heap->next = heap->known = heap->head;
	return GO_HEAP_READ;
}

static gboolean read_counts(const GoHeapBucket *buckets, guint count, const Process *process,
			    BucketCounts *counts)
{
	struct iovec ranges[BUCKETS_A_READ];

	for (guint i = 0; i < count; i++)
		ranges[i] =
			(struct iovec){GSIZE_TO_POINTER(buckets[i].address + sizeof(BucketHeader) +
							buckets[i].depth * sizeof(guint64)),
				       sizeof(*counts)};
	return process_gather(process, ranges, count, counts);
}

/* Go picks an object with a chance of 1 - exp(-size / rate). */
static guint64 scale(const GoHeapBucket *bucket, guint64 objects, gint64 rate)
{
	double size = (double)bucket->size;
	double bytes = (double)objects * size / (rate > 1 ? -expm1(-size / (double)rate) : 1);

	return bytes < 0x1p62 ? (guint64)bytes : 0;
}

/* FALSE unless each cycle's bytes are its objects times their size, as in the layout that we know.
 */
static gboolean has_known_layout(const GoHeapBucket *bucket, const BucketCounts *counts)
{
	for (const guint64 *cycle = counts->words;
	     cycle < counts->words + G_N_ELEMENTS(counts->words); cycle += CYCLE_WORDS)
		if (cycle[2] != cycle[0] * bucket->size || cycle[3] != cycle[1] * bucket->size)
			return FALSE;
	return TRUE;
}

static void take_counts(GoHeapBucket *bucket, const BucketCounts *counts, gint64 rate)
{
	const guint64 *words = counts->words;
	guint64 all = 0;

	for (gsize cycle = 0; cycle < CYCLES; cycle++)
		all += words[cycle * CYCLE_WORDS];
	bucket->allocated = scale(bucket, all, rate);
	bucket->live = scale(bucket, words[0] - MIN(words[0], words[1]), rate);
}

static GoHeapReading update_counts(GArray *all, const Process *process, gint64 rate)
{
	g_autofree BucketCounts *counts = g_new(BucketCounts, BUCKETS_A_READ);
	GoHeapBucket *buckets = (GoHeapBucket *)all->data;
	gboolean has_collected = FALSE;
	guint sound = 0;

	for (guint i = 0; i < all->len; i++) {
		const BucketCounts *own = &counts[i % BUCKETS_A_READ];

		if (own == counts &&
		    !read_counts(&buckets[i], MIN(all->len - i, BUCKETS_A_READ), process, counts))
			return GO_HEAP_UNREADABLE;
		has_collected |= own->words[0] != 0;
		/* It may also be changing just now. */
		if (!has_known_layout(&buckets[i], own))
			continue;
		sound++;
		take_counts(&buckets[i], own, rate);
	}
	for (guint i = 0; !has_collected && i < all->len; i++)
		buckets[i].live = buckets[i].allocated;
	return sound * 2 >= all->len ? GO_HEAP_READ : GO_HEAP_UNREADABLE;
}

GoHeapReading go_buckets_read(GoBuckets *heap, const Process *process, guint most)
{
	gint64 rate;

	if (!process_read(process, heap->rate_at, &rate, sizeof(rate)))
		return GO_HEAP_UNREADABLE;
	if (rate <= 0)
		return GO_HEAP_OFF;

	GoHeapReading reading = add_new_buckets(heap, process, most);

	return reading == GO_HEAP_READ ? update_counts(heap->buckets, process, rate) : reading;
}
