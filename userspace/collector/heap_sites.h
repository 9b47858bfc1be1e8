/* Where a running process can be probed cheaply for `alloc` and `heap`, going by its files. */
#pragma once

#include "collector/services.h"
#include "process/process.h"

typedef struct {
	HeapSource kind;
	GArray *sites;	 /* of HeapSite, with the ends of blocks first; NULL if there are none */
	guint64 flag_at; /* of a JVM, its UseTLAB */
} HeapSites;

/* After ANSWER_READY, and no other, the caller owns `found->sites`. */
Answer heap_sites_find(const Capture *capture, const Process *process, HeapSites *found);
