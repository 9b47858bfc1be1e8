/* How a report's base is compared with its profile. Line the two up first: format/line_up.h. */
#pragma once

#include "format/call_tree.h"

/* "none", "time" or "total"; or a usage error. */
gboolean normalize_parse(const char *text, Normalize *normalize, GError **error);

/* Report.normalize, or the default: by time if either was bounded by time and both have a length.
 */
Normalize diff_normalize(const Report *report);

/* What the base's values are multiplied by. measure_choice() puts it in the base's measures. */
double diff_scale(const Report *report, const Measure *measure, const Measure *base);

/* One sentence for every output: how the two are compared, and how long each is. */
char *diff_describe(const Report *report);

/* A change this many standard deviations wide comes of chance in 1 of 370 comparisons. */
#define DIFF_NOISE_DEVIATIONS 3

/* The measure that counts the samples behind `measure`; NULL if it is not sampled, or none does. */
const Measure *diff_sample_counts(const GArray *measures, const Measure *measure);

typedef struct {
	gint64 old, new; /* `old` is scaled */
	gint64 noise;	 /* how far apart sampling alone can put them, or 0 if that is unknown */
} Change;

typedef struct {
	Change self, total;
} FunctionChange;

/* The counts are of the samples behind each value, or 0. */
Change diff_change(gint64 old, gint64 old_count, gint64 new, gint64 new_count);

static inline gboolean change_is_real(Change change)
{
	return ABS(change.new - change.old) > change.noise;
}

/* A new array, by function. `measure` is one of the choice's, and the base has its like. */
FunctionChange *diff_functions(const CallTree *tree, const MeasureChoice *choice,
			       const Measure *measure);

/*
 * A line for each function whose total grew by more than `share` of the base's sum, and beyond
 * noise: the innermost such functions only, as their callers grow with them. NULL if none did.
 */
char *diff_find_growth(const Report *report, double share);
