/* Asks the kernel which of a process's sampled pages are still in RAM. That sees every way of
 * freeing. */
#pragma once

#include "collector/live_set.h"

/* Adds what a page fault's sample stands for: its page, its region, or both. */
void residence_add_fault(LiveSet *set, const LiveRange *fault, guint64 least_weight);

/*
 * Removes the ranges that have gone, sets what the others count for, and gives the process's
 * anonymous bytes in RAM. FALSE, with nothing changed, if the process has ended, is stalled, or has
 * fewer than `least`.
 */
gboolean residence_read(LiveSet *set, const Process *process, guint64 now, guint64 least,
			guint64 *total);
/*
 * For a process whose memory is going: takes the pages that it touched after `read_at`, while it
 * grew, to be there, and the regions in a row of others to be full. Returns what the whole set then
 * counts for.
 */
guint64 residence_assume(LiveSet *set, guint64 read_at);
