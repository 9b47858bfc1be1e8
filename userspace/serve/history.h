/*
 * One request's view of history: the store, joined with what had not reached it when the request
 * came. It is made on the sampling thread, and then read on another.
 */
#pragma once

#include "agent/live.h"
#include "serve/http.h"
#include "store/reader.h"

typedef struct {
	Range range;
	Range base; /* to compare with, or zeroes */
	Matchers *matchers;
	char *event; /* the one that was asked for, or else the first that is sampled now */
	Profile *recent;
	guint64 before;
	StoreReader *reader;
} History;

/* From the parameters from, to, base_from, base_to, zone, match and event. */
gboolean history_init(History *history, Live *live, const Exchange *exchange, GError **error);
/* Accepts one that is all zeroes, or that failed. */
void history_clear(History *history);

gboolean history_read(const History *history, Range range, MergeDrop drop, Profile *target,
		      const gint *cancel, GError **error);

/* Visits the samples of the range without their stacks; see store_scan(). */
gboolean history_scan(const History *history, MergeDrop drop, Profile *names, StoreVisit visit,
		      void *context, const gint *cancel, GError **error);
