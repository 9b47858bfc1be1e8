/*
 * Serves many small reads near each other with one read of each page. A page stays as it was first
 * seen, so a check that something is still there must go to the source, or follow a clearing.
 */
#pragma once

#include "runtime/memory.h"

/* It points to itself, so it must not be moved. */
typedef struct {
	Memory memory; /* read through this */
	const Memory *source;
	GHashTable *pages; /* or NULL */
} Snapshot;

void snapshot_init(Snapshot *snapshot, const Memory *source);
/* Frees its pages. It can be used on, and then reads them afresh. */
void snapshot_clear(Snapshot *snapshot);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Snapshot, snapshot_clear)
