/* The processes whose last live set history has, as the OOM killer took them: see docs/api.md. */
#pragma once

#include <jansson.h>

#include "query/history.h"

/* Only the query's range and event are used. */
json_t *history_oom_kills(const History *history, StoreQuery query, GError **error);

/* Whether matchers ask for such processes, which no snapshot has but the one at the kill. */
gboolean oom_kills_are_asked_for(const Matchers *matchers);
