/* Where in the store a new destination starts. */
#pragma once

#include "store/reader.h"

/* Sets `before` to the number that precedes the first window that ends after `since`. */
gboolean backfill_start(StoreReader *reader, gint64 since, guint64 *before, GError **error);
