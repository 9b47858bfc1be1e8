/*
 * Reads one epoch of a perf map or jitdump into its index, on a reader's thread. For each block of
 * the file it remembers which regions of memory it mentions, so that filling a region later reads
 * only those blocks.
 */
#pragma once

#include "jit/epoch.h"
#include "jit/scan.h"

typedef struct {
	JitShared *shared;
	GMutex *lock;	/* guards the epoch, and is never held while the file is read */
	Clocks *clocks; /* this thread's own */
	ClockShift shift;
	guint64 since;	      /* no record of this process is older */
	guint64 ended;	      /* or 0 */
	guint64 stale_before; /* a map last written before this is not the process's; or 0 */
} JitReading;

typedef struct JitBlocks JitBlocks;

/* What lies before `offset` is never read. */
JitBlocks *jit_blocks_new(gboolean is_dump, guint64 offset);
void jit_blocks_free(JitBlocks *blocks);

/* Fills the wanted regions and takes in what is new. Sets the fields of `look` about records. */
void jit_blocks_read(JitBlocks *blocks, const JitReading *reading, JitWindow *window,
		     JitEpoch *epoch, JitLook *look);

/* Where the next read goes on. */
guint64 jit_blocks_end(const JitBlocks *blocks);
gboolean jit_blocks_are_empty(const JitBlocks *blocks);
