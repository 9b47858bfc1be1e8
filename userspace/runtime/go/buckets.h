/* Go's own heap profile, read from outside: a list of buckets, each with a stack and its counts. */
#pragma once

#include "process/process.h"

#define GO_MAX_DEPTH 1024

typedef struct {
	guint64 address;
	guint64 size;		 /* of each object */
	guint64 allocated, live; /* in bytes, scaled for the sampling, at the last reading */
	guint depth;
} GoHeapBucket;

typedef struct {
	guint64 list_at, rate_at; /* runtime.mbuckets and runtime.MemProfileRate */
	GArray *buckets;	  /* in the order in which they were found */
	/* A walk of the list goes from `head` to `known`, and has got to `next`. */
	guint64 head, next, known;
} GoBuckets;

typedef enum {
	GO_HEAP_READ,
	GO_HEAP_UNFINISHED, /* there are more new buckets than were wanted */
	GO_HEAP_TOO_LARGE,
	GO_HEAP_UNREADABLE,
	GO_HEAP_OFF,
} GoHeapReading;

/* Adds up to `most` new buckets. If those were all, it brings every bucket's counts up to date. */
GoHeapReading go_buckets_read(GoBuckets *heap, const Process *process, guint most);
/* Reads its `depth` return addresses, leaf first. An inlined call has one of its own. */
gboolean go_bucket_read_calls(const GoHeapBucket *bucket, const Process *process, guint64 *calls);
