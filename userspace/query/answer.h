/* A profile of a range of history, with the remarks that its reader needs. */
#pragma once

#include "query/history.h"

/* For StoreQuery.max_stacks, where the answer is only drawn and no stack is searched for. */
#define PICTURE_MAX_STACKS 100000

/*
 * As history_read(). Comments say how much time inside the span was not recorded, and which
 * matcher is why nothing was found.
 */
gboolean history_answer(const History *history, StoreQuery query, Profile *target,
			HistoryCoverage *coverage, GError **error);
