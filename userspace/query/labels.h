/* The labels that a range of history holds, and why matchers found nothing in it. */
#pragma once

#include <jansson.h>

#include "query/history.h"

/* The most sampled values of each label, and the events, in the shape that docs/api.md gives. */
json_t *history_labels(const History *history, StoreQuery query, GError **error);

/* For a query that found no sample: a sentence on which matcher is why, or NULL if none is. */
char *history_blame_matchers(const History *history, StoreQuery query);
