/*
 * Running totals by service and by function, in bounded memory, for metrics. A total only grows for
 * as long as it is kept, and a gauge's is its last snapshot. What is bounded is which totals are
 * kept, and which are shown.
 */
#pragma once

#include "profile/profile.h"

#define METER_MAX_SERVICES 500
#define METER_OTHER_SERVICES "[other]"
#define METER_FUNCTIONS_PER_SERVICE 10
#define METER_MAX_SHOWN_FUNCTIONS 1000
#define METER_MAX_KEPT_FUNCTIONS 8192

typedef struct Meter Meter;

Meter *meter_new(void);
void meter_free(Meter *meter);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Meter, meter_free)

/* Counts the samples of `profile` from index `first` on. */
void meter_add(Meter *meter, const Profile *profile, guint32 first);
/* Lets ten seconds pass: heat fades, and what has long been idle is forgotten. */
void meter_age(Meter *meter);

typedef struct {
	const char *event, *unit, *service;
	const char *function; /* where samples ended; NULL for the whole service */
	guint64 total;
	gboolean is_gauge;
} MeterRow;

/* New arrays of MeterRow, whose strings last until the meter next changes. */
GArray *meter_services(const Meter *meter);
GArray *meter_hottest_functions(Meter *meter);
