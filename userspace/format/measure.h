/*
 * The numbers that a profile's samples can be added up by, which pprof calls sample types. An event
 * has its sample count (unless it came from a file that gave none), its weight and its counters.
 */
#pragma once

#include "format/report.h"

/* The unit of values that were read with a fraction. */
#define UNIT_MILLIONTHS "millionths"

typedef enum {
	MEASURE_COUNT,
	MEASURE_WEIGHT,
	MEASURE_COUNTER,
} MeasureRole;

typedef struct {
	const Profile *profile;
	guint32 event;
	MeasureRole role;
	guint counter;
	char *type;	  /* unique in its list: "samples", "cpu", "cpu_instructions" */
	const char *name; /* of the event or counter */
	const char *unit;
	gint64 sum;
	/* Of a base: what call trees multiply its values by, as `sum` has been. Otherwise 0. */
	double scale;
} Measure;

/* An array of Measures, in the order above: of the event named `only`, or of all if NULL. */
GArray *measures_list(const Profile *profile, const char *only);

static inline const Measure *measures_at(const GArray *measures, guint index)
{
	return &g_array_index(measures, Measure, index);
}

/* Each of these gives NULL if there is no such measure. */
const Measure *measures_of_event(const GArray *measures, guint32 event, MeasureRole role);
const Measure *measures_like(const GArray *measures, const Measure *other);
/* The weight of the first event that has any. */
const Measure *measures_usual(const GArray *measures);

/* What gives an event's instructions per cycle: its own counters, or else other events. */
gboolean measures_for_ipc(const GArray *measures, guint32 event, const Measure **instructions,
			  const Measure **cycles);

/* 0 for a sample of another event. */
gint64 measure_value(const Measure *measure, const Sample *sample);

/* Rounds so that every run of consecutive values keeps its sum, to within 1. Starts as zeroes. */
typedef struct {
	gint64 plain, scaled;
} ScaledSum;

gint64 measure_scale(const Measure *measure, gint64 value);
gint64 measure_scale_next(const Measure *measure, ScaledSum *sum, gint64 value);

/* "samples (count), cpu (nanoseconds)" */
char *measures_describe(const GArray *measures);

/* For people: "1.25 s", "3.50 MiB", "1200". */
void measure_append(GString *out, const char *unit, gint64 value);

/* A report's measures, and the one that it shows first. */
typedef struct {
	GArray *measures, *base_measures;
	const Measure *shown, *base_shown; /* NULL if there is nothing to show, or no base */
} MeasureChoice;

MeasureChoice measure_choice(const Report *report);
void measure_choice_clear(MeasureChoice *choice);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(MeasureChoice, measure_choice_clear)
