/*
 * The reading side of the store. It works from any process, with or without a writer. A reader is
 * cheap, belongs to one thread at a time, and sees windows that were written after it was made.
 * A damaged window is passed over, and a file that cannot be opened is also set aside. A file of a
 * newer format is an error.
 */
#pragma once

#include "profile/merge.h"

typedef struct StoreReader StoreReader;

StoreReader *store_reader_new(const char *directory);
void store_reader_free(StoreReader *reader);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(StoreReader, store_reader_free)

typedef struct {
	gint64 start, end;   /* the earliest and latest wall times, or 0 if there is no window */
	gint64 newest_end;   /* where the newest window ends: before `end` if the clock went back */
	guint64 first, last; /* window numbers, or 0 */
	guint64 samples, bytes;
	guint files, damaged_files;
	gboolean has_writer;
} StoreExtent;

gboolean store_extent(StoreReader *reader, StoreExtent *extent, GError **error);
/* The same, and adds to `names` every event that the store has windows of. */
gboolean store_survey(StoreReader *reader, StoreExtent *extent, Profile *names, GError **error);

typedef struct {
	gint64 from, to; /* Unix nanoseconds */
} Range;

typedef struct {
	Selection selection;
	guint64 before;	    /* only windows with a lower number, unless 0 */
	const gint *cancel; /* may be NULL; the query fails soon after it is set, atomically */
	const char *event; /* if set, only this one, and only the windows in which it was sampled */
	gboolean skips_gauges; /* otherwise every snapshot in the range is taken */
	guint32 max_strings;   /* unless 0, attributes are dropped once the target has this many */
	/* Unless 0, totals are thinned to about this many stacks: see store/thinning.h. */
	guint32 max_stacks;
	/* For a scan: samples within one such step from the range's start may come added up. */
	gint64 step;
	GArray *recorded; /* may be NULL; gains the Ranges that windows cover, in no order */
} StoreQuery;

/* What a query found. */
typedef struct {
	gint64 start, end; /* the part of the range from the first window to the last, or 0 */
	gint64 covered;	   /* how much of that lies in windows */
	guint64 windows, samples;
	gboolean repeated;   /* the clock went back, and both passes count */
	guint damaged_files; /* that this query met, and set aside */
	guint damaged_windows;
} StoreCoverage;

/*
 * Adds the selected samples to `target`, of either mode, and sets its span. A comment is added if
 * time was repeated, damage was met or stacks were thinned. `coverage` may be NULL.
 */
gboolean store_read(StoreReader *reader, const StoreQuery *query, Profile *target,
		    StoreCoverage *coverage, GError **error);

/*
 * Calls `visit` for each selected sample, roughly in order of time, without loading any stack.
 * A sample's labels and event are ids in `names`, which gains no samples.
 */
typedef void (*StoreVisit)(void *context, const Sample *sample);
gboolean store_scan(StoreReader *reader, const StoreQuery *query, Profile *names, StoreVisit visit,
		    void *context, StoreCoverage *coverage, GError **error);

typedef struct {
	Profile *profile; /* the caller's to free; NULL if there is no such window yet */
	guint64 number;
	guint64 skipped; /* numbers passed over: windows lost to retention, damage or a full disk */
	gboolean is_newest; /* no other followed it when the call began */
} StoreWindow;

/*
 * The first window with a number above `after`, as a PROFILE_TIMED profile that is the same, ids
 * and order included, whenever it is read. With `after` 0, nothing counts as skipped. Reading
 * windows in turn through one reader is cheap.
 */
gboolean store_next_window(StoreReader *reader, guint64 after, StoreWindow *window, GError **error);
