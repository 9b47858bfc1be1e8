/* One event's weight over time, in the shape that docs/api.md gives. */
#pragma once

#include <jansson.h>

#include "query/history.h"

#define TIMELINE_MAX_STEPS 36000

/* The query has a range, an event and a step. Its `keep` names the label that makes the series. */
json_t *history_timeline(const History *history, StoreQuery query, GError **error);
