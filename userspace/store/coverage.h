/* Works out what part of a range the windows of a query cover, and whether any passed twice. */
#pragma once

#include "store/reader.h"
#include "store/window.h"

typedef struct {
	gint64 from, to; /* the range, with no 0 for "no bound" */
	StoreCoverage found;
	GArray *recorded; /* as in StoreQuery */
	GArray *passes;	  /* Pass, one for each setting of the clock */
} Tally;

Tally tally_of(const Selection *selection);
void tally_clear(Tally *tally);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Tally, tally_clear)

/* Windows come in the order in which they were written. */
void tally_add(Tally *tally, const Window *window);
/* Sets `found.repeated`. */
void tally_finish(Tally *tally);
