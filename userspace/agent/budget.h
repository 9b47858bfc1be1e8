/*
 * Holds the agent, its workers and its BPF maps to --max-memory. Each cache has a share of its own;
 * this watches their sum, and lends the workers what the rest leaves.
 */
#pragma once

#include "collector/collector.h"
#include "store/store.h"

/* What is given back when the sum is too high, in this order. */
#define SHEDS(X) \
	X(SHED_DEBUG, "debug_information", "loaded debug information was dropped") \
	X(SHED_NAMES, "names", "symbol tables and cached names were dropped") \
	X(SHED_PROCESSES, "processes", "the mappings of idle processes were dropped")

typedef struct Budget Budget;

/* Both must outlive it. */
Budget *budget_new(Collector *collector, const CollectorConfig *config);
void budget_free(Budget *budget);
/* Its dictionary is shed with the names. */
void budget_add_store(Budget *budget, Store *store);

/* Call it at least once a second, with the monotonic time. Most calls do nothing. */
void budget_enforce(Budget *budget, guint64 now);

gsize budget_limit(const Budget *budget);
/* All that can be given back has been, and it is not enough. */
gboolean budget_is_exceeded(const Budget *budget);
Counters budget_sheds(const Budget *budget);

/* Memory that `held` reports is requests', not sampling's, and makes it shed nothing. NULL for
 * none. */
void budget_excuse(Budget *budget, gsize (*held)(void *context), void *context);

/* Between these a query holds memory that nobody can count, so checks wait for its end. */
void budget_begin_request(Budget *budget);
void budget_end_request(Budget *budget);
/* A check has waited for long. Let the queries that run end before another begins. */
gboolean budget_is_overdue(const Budget *budget);
/* What queries that start now may add while they read. Their answers may take as much again. */
gsize budget_query_room(const Budget *budget);
