/* Moves the selected samples of one file's windows into a profile, translating each id once. */
#pragma once

#include "store/reader.h"
#include "store/window.h"

typedef struct Transfer Transfer;

/* With `visit`, samples go to it and not into `target`. All arguments are borrowed. */
Transfer *transfer_new(Dictionary *dictionary, const StoreQuery *query, Profile *target,
		       StoreVisit visit, void *context);
void transfer_free(Transfer *transfer);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Transfer, transfer_free)

/* The PART_BITs that it needs of a window which lies wholly inside the range. */
guint transfer_parts(const Transfer *transfer);

/* Adds the number of selected samples to `count`. FALSE means damage. */
gboolean transfer_window(Transfer *transfer, Window *window, guint64 *count);

/*
 * A target of PROFILE_TOTALS is complete only after this. `files` share the query's `max_stacks`.
 * Returns whether stacks were thinned.
 */
gboolean transfer_finish(Transfer *transfer, guint files);
