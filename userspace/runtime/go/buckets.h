/* Go's own heap profile, read from outside: a list of buckets, each with a stack and its counts. */
#pragma once

#include "process/process.h"

#define GO_MAX_DEPTH 1024
/* The most buckets that one read of calls takes. */
#define GO_CALLS_A_READ 128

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
/*
 * A new array with the `depth` return addresses of each of these buckets in turn, or NULL. They
 * come leaf first, and an inlined call has one of its own.
 */
guint64 *go_buckets_read_calls(const GoBuckets *heap, const Process *process, const guint *indexes,
			       guint count);
