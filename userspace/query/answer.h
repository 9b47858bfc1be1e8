/* A profile of a range of history, with the remarks that its reader needs. */
#pragma once

#include "query/history.h"

/*
 * As history_read(). Comments say how much time inside the span was not recorded, and which
 * matcher is why nothing was found.
 */
gboolean history_answer(const History *history, StoreQuery query, Profile *target,
			HistoryCoverage *coverage, GError **error);
