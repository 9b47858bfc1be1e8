/* On a hybrid CPU each kind of core has a PMU of its own, and a hardware event must name it. */
#pragma once

#include <glib.h>
#include <linux/perf_event.h>

#define HYBRID_PMU_DIRECTORY "/sys/bus/event_source/devices"

/* A new array with each CPU's PMU type, as guint32. It is empty unless the cores differ. */
GArray *hybrid_read_types(const char *directory);

/* The event as that CPU's PMU takes it. Events that are not the CPU's own stay as they are. */
struct perf_event_attr hybrid_adapt(const GArray *types, int cpu, struct perf_event_attr attr);
