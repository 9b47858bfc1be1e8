/* The ways in which a process of a cgroup or of the host can give `alloc` and `heap`. */
#pragma once

typedef enum {
	HEAP_SOURCE_PRELOAD,
	HEAP_SOURCE_PROBES,
	HEAP_SOURCE_JAVA, /* only `alloc` */
	HEAP_SOURCE_GO,
	HEAP_SOURCE_COUNT,
} HeapSource;
