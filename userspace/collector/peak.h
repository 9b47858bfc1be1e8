/*
 * A process's resident pages as they were when it was largest. That is what a recording shows of
 * one that has exited, since many free everything first. Each fault's sample brings the kernel's
 * count, so a peak is caught even between two readings of the pages.
 */
#pragma once

#include "collector/live_set.h"

/* Start from zeroes. */
typedef struct {
	LiveSet *set;		/* NULL until one is kept */
	guint64 total, largest; /* the kernel's count for `set`, and for any that was kept */
	guint64 latest;		/* the kernel's count at the last fault or reading */
	guint64 fell_at;	/* when that last fell */
} Peak;

void peak_clear(Peak *peak);

/* `read_at` is when the pages of `set` were last read. Call this before adding the fault. */
void peak_note_fault(Peak *peak, const LiveSet *set, guint64 read_at, guint64 total, guint64 time);
/* Before a reading, which forgets the pages that have gone, and before the peak is used. */
void peak_update(Peak *peak, const LiveSet *set, guint64 read_at);
/* A count below this means that the process has shrunk. */
guint64 peak_unshrunk(const Peak *peak);
void peak_note_reading(Peak *peak, const LiveSet *set, guint64 total);
