/*
 * Reading history: the store, joined with what a running agent had not yet saved when it was asked.
 * A History belongs to one thread at a time.
 */
#pragma once

#include "store/reader.h"

typedef struct {
	StoreReader *reader;
	/* What is not on disk, with every snapshot and the span that it covers. May be NULL. */
	Profile *recent;
	guint64 before;	    /* the windows from this number on are in `recent` */
	gint64 now;	    /* later time is no gap */
	const gint *cancel; /* as in StoreQuery */
} History;

/* Frees the reader and `recent`. Accepts all zeroes. */
void history_clear(History *history);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(History, history_clear)

/* What time an answer stands for. */
typedef struct {
	Range span; /* from the first moment of the range that was recorded to the last, or 0 */
	gint64 recorded; /* how much of that was */
	GArray *gaps;	 /* the Ranges that were not, in order; also before and after the span */
	guint64 samples;
} HistoryCoverage;

void history_coverage_clear(HistoryCoverage *coverage);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(HistoryCoverage, history_coverage_clear)

/*
 * Adds the selected samples to `target`, of a gauge only the snapshot that the range shows, and
 * sets its span. The query's `before`, `cancel` and `recorded` are not used. `coverage` may be
 * NULL.
 */
gboolean history_read(const History *history, StoreQuery query, Profile *target,
		      HistoryCoverage *coverage, GError **error);

/* Visits the selected samples, of every snapshot, without their stacks; see store_scan(). */
gboolean history_scan(const History *history, StoreQuery query, Profile *names, StoreVisit visit,
		      void *context, HistoryCoverage *coverage, GError **error);
