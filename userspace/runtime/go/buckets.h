/* Go's own heap profile, read from outside: a list of buckets, each with a stack and its counts. */
#pragma once

#include "process/process.h"

#define GO_MAX_DEPTH 1024

typedef struct {
	guint64 address, counts_at;
	guint64 size;		 /* of each object */
	guint64 allocated, live; /* in bytes, scaled for the sampling, at the last reading */
	guint depth;
	guint64 calls[]; /* return addresses, leaf first; an inlined call has one of its own */
} GoHeapBucket;

typedef struct {
	guint64 list_at, rate_at; /* runtime.mbuckets and runtime.MemProfileRate */
	GPtrArray *buckets;	  /* the oldest first */
} GoBuckets;

typedef enum {
	GO_HEAP_READ,
	GO_HEAP_UNREADABLE,
	GO_HEAP_OFF,
} GoHeapReading;

/* Adds the new buckets, and brings the counts of all up to date. `buckets` frees with g_free(). */
GoHeapReading go_buckets_read(GoBuckets *heap, const Process *process);
