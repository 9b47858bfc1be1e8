/*
 * Named counts of things that went wrong. A module lists its own once, as X(ID, "label", "help"),
 * and gets the enum and the descriptions from that list:
 *
 *	enum { MY_COUNTERS(COUNTER_ID) MY_COUNTER_COUNT };
 *	static const CounterInfo info[] = {MY_COUNTERS(COUNTER_INFO)};
 */
#pragma once

#include <glib.h>

#define COUNTER_ID(id, label, help) id,
#define COUNTER_INFO(id, label, help) {label, help},

typedef struct {
	const char *label; /* a metric label value */
	const char *help;
} CounterInfo;

/* A borrowed view of one module's counts. */
typedef struct {
	const CounterInfo *info;
	const guint64 *values;
	guint length;
} Counters;
