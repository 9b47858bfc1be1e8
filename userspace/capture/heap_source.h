/* The ways in which a process of a cgroup or of the host can give `alloc` and `heap`. */
#pragma once

#include <glib.h>

#include "bpf/memory_types.h"

typedef enum {
	HEAP_SOURCE_PRELOAD,
	HEAP_SOURCE_PROBES,
	HEAP_SOURCE_JAVA, /* only `alloc` */
	HEAP_SOURCE_GO,
	HEAP_SOURCE_COUNT,
} HeapSource;

/* A probe's place in one process. It has no padding, and is compared as bytes. */
typedef struct {
	guint64 address;
	guint64 offset, semaphore; /* in the file */
	struct memory_site meaning;
	gboolean is_for_alloc, is_for_heap;
} HeapSite;

typedef struct {
	HeapSource kind;
	/* HeapSites, the ends of blocks first. None if it cannot be probed; NULL for the preload.
	 */
	GArray *sites;
	guint64 flag_at; /* of a JVM, its UseTLAB */
} HeapSites;

typedef struct ProcessProbes ProcessProbes;

typedef enum {
	PROBES_PENDING,
	PROBES_SET,
	PROBES_FAILED,
} ProbesState;
