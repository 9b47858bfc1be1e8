/* What a range of history holds, as JSON, without its stacks. docs/api.md gives the shapes. */
#pragma once

#include <jansson.h>

#include "serve/history.h"

#define SUMMARY_MAX_STEPS 36000

/* One event's weight in each step, for the heaviest values of the label `by`, which may be NULL. */
json_t *summary_timeline(const History *history, gint64 step, const char *by, const gint *cancel,
			 GError **error);

/* The heaviest values of each label, and the events. */
json_t *summary_labels(const History *history, const gint *cancel, GError **error);
