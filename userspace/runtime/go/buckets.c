#include "runtime/go/buckets.h"

#include <math.h>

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

static GoHeapBucket *read_bucket(const Process *process, guint64 address, guint64 *older)
{
	BucketHeader header;

	if (!process_read(process, address, &header, sizeof(header)) ||
	    header.type != MEMORY_PROFILE || header.depth > GO_MAX_DEPTH)
		return NULL;

	gsize size = header.depth * sizeof(guint64);
	g_autofree GoHeapBucket *bucket = g_malloc(sizeof(*bucket) + size);

	*bucket = (GoHeapBucket){address, address + sizeof(header) + size, header.size,
				 .depth = header.depth};
	*older = header.older;
	return !size || process_read(process, address + sizeof(header), bucket->calls, size)
		       ? g_steal_pointer(&bucket)
		       : NULL;
}

/* Buckets are put at the head of the list, and never leave it. */
static gboolean add_new_buckets(GoBuckets *heap, const Process *process)
{
	GPtrArray *all = heap->buckets;
	guint64 newest = all->len ? ((GoHeapBucket *)all->pdata[all->len - 1])->address : 0, next;
	g_autoptr(GPtrArray) found = g_ptr_array_new_with_free_func(g_free);

	if (!process_read(process, heap->list_at, &next, sizeof(next)))
		return FALSE;
	while (next != newest) {
		GoHeapBucket *bucket = all->len + found->len < MAX_BUCKETS
					       ? read_bucket(process, next, &next)
					       : NULL;

		if (!bucket)
			return FALSE;
		g_ptr_array_add(found, bucket);
	}
	while (found->len)
		g_ptr_array_add(all, g_ptr_array_steal_index(found, found->len - 1));
	return TRUE;
}

static gboolean read_counts(const GPtrArray *buckets, const Process *process, BucketCounts *counts)
{
	struct iovec ranges[BUCKETS_A_READ];

	for (guint first = 0; first < buckets->len; first += BUCKETS_A_READ) {
		guint count = MIN(buckets->len - first, BUCKETS_A_READ);

		for (guint i = 0; i < count; i++)
			ranges[i] = (struct iovec){
				GSIZE_TO_POINTER(
					((GoHeapBucket *)buckets->pdata[first + i])->counts_at),
				sizeof(*counts)};
		if (!process_gather(process, ranges, count, counts + first))
			return FALSE;
	}
	return TRUE;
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

GoHeapReading go_buckets_read(GoBuckets *heap, const Process *process)
{
	gint64 rate;

	if (!process_read(process, heap->rate_at, &rate, sizeof(rate)) ||
	    !add_new_buckets(heap, process))
		return GO_HEAP_UNREADABLE;
	if (rate <= 0)
		return GO_HEAP_OFF;

	g_autofree BucketCounts *counts = g_new(BucketCounts, heap->buckets->len);
	gboolean has_collected = FALSE;
	guint sound = 0;

	if (!read_counts(heap->buckets, process, counts))
		return GO_HEAP_UNREADABLE;
	for (guint i = 0; i < heap->buckets->len; i++)
		has_collected |= counts[i].words[0] != 0;
	for (guint i = 0; i < heap->buckets->len; i++) {
		GoHeapBucket *bucket = heap->buckets->pdata[i];
		const guint64 *words = counts[i].words;
		guint64 all = 0;

		/* It may also be changing just now. */
		if (!has_known_layout(bucket, &counts[i]))
			continue;
		sound++;
		for (gsize cycle = 0; cycle < CYCLES; cycle++)
			all += words[cycle * CYCLE_WORDS];
		bucket->allocated = scale(bucket, all, rate);
		bucket->live = scale(
			bucket, has_collected ? words[0] - MIN(words[0], words[1]) : all, rate);
	}
	return sound * 2 >= heap->buckets->len ? GO_HEAP_READ : GO_HEAP_UNREADABLE;
}
