/*
 * The running profiler: the collector, and the open window that it fills, which goes to the store
 * every ten seconds. All calls come from the thread that runs the event loop.
 */
#pragma once

#include <event2/event.h>

#include "agent/budget.h"
#include "agent/meter.h"
#include "collector/collector.h"
#include "store/store.h"

typedef struct Live Live;

/* Starts sampling. `config` must outlive it. */
Live *live_new(const CollectorConfig *config, GError **error);
/* Joins the event loop. The store is borrowed. */
void live_attach(Live *live, struct event_base *base, Store *store);
/* Stops sampling, and hands the store all that is left. */
void live_free(Live *live);

Collector *live_collector(const Live *live);
Budget *live_budget(const Live *live);
Store *live_store(const Live *live);
/* Unix nanoseconds. */
gint64 live_now(const Live *live);

/* Each of these first takes in the samples that the kernel holds. */
const Profile *live_window(Live *live);
Meter *live_meter(Live *live);
/* Copies what is selected and not yet on disk. Returns the StoreQuery.before that has the rest. */
guint64 live_copy_recent(Live *live, const Selection *selection, Profile *target);

/* One observer is shown each window as it closes. NULL removes it. */
typedef void (*WindowObserver)(void *context, const Profile *window);
void live_observe(Live *live, WindowObserver observer, void *context);

typedef struct {
	const char *sampling; /* NULL, or why nothing can be sampled; until the next call */
	StoreStats store;
	gboolean out_of_descriptors, over_budget;
} Health;

Health live_health(Live *live);
