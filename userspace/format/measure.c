#include "format/measure.h"

#include <math.h>
#include <string.h>

#include "format/diff.h"
#include "format/read_limits.h"

typedef struct {
	gboolean has_samples;
	gint64 count, weight, counters[EVENT_MAX_COUNTERS];
} EventSums;

static EventSums *sum_events(const Profile *profile)
{
	EventSums *all = g_new0(EventSums, profile_event_count(profile) + 1);

	for (guint32 i = 0; i < profile_sample_count(profile); i++) {
		const Sample *sample = profile_sample(profile, i);
		const guint64 *counters = profile_counters(profile, sample);
		EventSums *sums = &all[sample->event];

		sums->has_samples = TRUE;
		sums->count += sample->count;
		sums->weight += sample->weight;
		for (guint j = 0; j < profile_event(profile, sample->event)->counter_count; j++)
			sums->counters[j] += (gint64)counters[j];
	}
	return all;
}

static const Measure *find_type(const GArray *measures, const char *type)
{
	for (guint i = 0; i < measures->len; i++)
		if (g_str_equal(measures_at(measures, i)->type, type))
			return measures_at(measures, i);
	return NULL;
}

static void add(GArray *measures, Measure measure, const char *type, const char *part)
{
	g_autofree char *stem = part ? g_strconcat(type, "_", part, NULL) : g_strdup(type);

	/* Back ends take a sample type as part of a metric's name. */
	if (part)
		g_strcanon(stem, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS, '_');
	measure.type = g_strdup(stem);
	for (guint n = 2; find_type(measures, measure.type); n++) {
		g_free(measure.type);
		measure.type = g_strdup_printf("%s_%u", stem, n);
	}
	g_array_append_val(measures, measure);
}

static void measure_clear(void *measure)
{
	g_free(((Measure *)measure)->type);
}

GArray *measures_list(const Profile *profile, const char *only)
{
	GArray *measures = g_array_new(FALSE, FALSE, sizeof(Measure));
	g_autofree EventSums *sums = sum_events(profile);
	/* An event without samples gets a count too, unless that could make the file unreadable. */
	gboolean has_room =
		profile_event_count(profile) * (2 + EVENT_MAX_COUNTERS) <= MAX_SAMPLE_TYPES;

	g_array_set_clear_func(measures, measure_clear);
	for (guint32 i = 0; i < profile_event_count(profile); i++) {
		const Event *event = profile_event(profile, i);
		Measure measure = {profile, i, MEASURE_COUNT, .name = event->name, .unit = "count"};

		if (only && !g_str_equal(only, event->name))
			continue;
		measure.sum = sums[i].count;
		if (sums[i].count ||
		    (has_room && !sums[i].has_samples && !g_str_equal(event->type, "samples")))
			add(measures, measure, measures->len ? event->type : "samples",
			    measures->len ? "samples" : NULL);
		measure.role = MEASURE_WEIGHT;
		measure.unit = event->unit;
		measure.sum = sums[i].weight;
		add(measures, measure, event->type, NULL);
		measure.role = MEASURE_COUNTER;
		measure.unit = "count";
		for (; measure.counter < event->counter_count; measure.counter++) {
			measure.name = event->counters[measure.counter];
			measure.sum = sums[i].counters[measure.counter];
			add(measures, measure, event->type, measure.name);
		}
	}
	return measures;
}

const Measure *measures_of_event(const GArray *measures, guint32 event, MeasureRole role)
{
	for (guint i = 0; i < measures->len; i++)
		if (measures_at(measures, i)->event == event &&
		    measures_at(measures, i)->role == role)
			return measures_at(measures, i);
	return NULL;
}

const Measure *measures_like(const GArray *measures, const Measure *other)
{
	const Measure *found = measures && other ? find_type(measures, other->type) : NULL;

	return found && g_str_equal(found->unit, other->unit) ? found : NULL;
}

/* Better is a weight, and then one with something to show. */
static const Measure *best(const GArray *measures, const GArray *base)
{
	const Measure *found = NULL;
	int found_rank = -1;

	for (guint i = 0; i < measures->len; i++) {
		const Measure *measure = measures_at(measures, i);
		int rank = (measure->role == MEASURE_WEIGHT) * 2 + (measure->sum != 0);

		if (rank > found_rank && (!base || measures_like(base, measure))) {
			found = measure;
			found_rank = rank;
		}
	}
	return found;
}

const Measure *measures_usual(const GArray *measures)
{
	return best(measures, NULL);
}

/* Whether a name is `wanted`, apart from modifiers such as ":u". */
static gboolean is_named(const char *name, const char *wanted)
{
	return g_str_has_prefix(name, wanted) && strcspn(name, ":") == strlen(wanted);
}

gboolean measures_for_ipc(const GArray *measures, guint32 event, const Measure **instructions,
			  const Measure **cycles)
{
	*instructions = *cycles = NULL;
	for (guint i = 0; i < measures->len; i++) {
		const Measure *measure = measures_at(measures, i), **slot = NULL;

		if (is_named(measure->name, "instructions"))
			slot = instructions;
		else if (is_named(measure->name, "cycles") || is_named(measure->name, "cpu-cycles"))
			slot = cycles;
		if (slot && measure->role != MEASURE_COUNT && (!*slot || measure->event == event))
			*slot = measure;
	}
	return *instructions && *cycles &&
	       ((*instructions)->event == event || (*cycles)->event == event);
}

gint64 measure_value(const Measure *measure, const Sample *sample)
{
	if (sample->event != measure->event)
		return 0;
	if (measure->role == MEASURE_COUNTER)
		return (gint64)profile_counters(measure->profile, sample)[measure->counter];
	return measure->role == MEASURE_COUNT ? sample->count : sample->weight;
}

gint64 measure_scale(const Measure *measure, gint64 value)
{
	if (measure->scale == 0 || measure->scale == 1)
		return value;
	return llround(CLAMP((double)value * measure->scale, -(double)MAX_SUM, (double)MAX_SUM));
}

gint64 measure_scale_next(const Measure *measure, ScaledSum *sum, gint64 value)
{
	gint64 before = sum->scaled;

	if (value) {
		sum->plain += value;
		sum->scaled = measure_scale(measure, sum->plain);
	}
	return sum->scaled - before;
}

char *measures_describe(const GArray *measures)
{
	GString *list = g_string_new(NULL);

	for (guint i = 0; i < measures->len; i++)
		g_string_append_printf(list, "%s%s (%s)", i ? ", " : "",
				       measures_at(measures, i)->type,
				       measures_at(measures, i)->unit);
	return g_string_free(list, FALSE);
}

static void append_scaled(GString *out, double value, double step, const char *const *names)
{
	for (; fabs(value) >= step && names[1]; names++)
		value /= step;
	g_string_append_printf(out, "%.2f %s", value, *names);
}

void measure_append(GString *out, const char *unit, gint64 value)
{
	static const char *const times[] = {"ns", "us", "ms", "s", NULL};
	static const char *const time_units[] = {"nanoseconds", "microseconds", "milliseconds",
						 "seconds"};
	static const char *const sizes[] = {"B", "KiB", "MiB", "GiB", "TiB", NULL};

	for (guint i = 0; value && i < G_N_ELEMENTS(time_units); i++) {
		if (g_str_equal(unit, time_units[i])) {
			append_scaled(out, (double)value, 1000, times + i);
			return;
		}
	}
	if (value && g_str_equal(unit, "bytes"))
		append_scaled(out, (double)value, 1024, sizes);
	else if (g_str_equal(unit, UNIT_MILLIONTHS))
		g_string_append_printf(out, "%.15g", (double)value / 1e6);
	else
		g_string_append_printf(out, "%" G_GINT64_FORMAT, value);
}

/* By sample type, or else by the event's name as `-e` takes it. */
static const Measure *find_asked(const GArray *measures, const char *name)
{
	g_autofree char *type = g_strdelimit(g_strdup(name), "-", '_');
	const Measure *found = find_type(measures, name) ?: find_type(measures, type);

	for (guint i = 0; !found && i < measures->len; i++)
		if (measures_at(measures, i)->role == MEASURE_WEIGHT &&
		    g_str_equal(measures_at(measures, i)->name, name))
			found = measures_at(measures, i);
	return found;
}

/* The most that the base's values can add up to, whatever their signs. */
static double magnitude_of(const Measure *measure)
{
	double magnitude = 0;

	for (guint32 i = 0; i < profile_sample_count(measure->profile); i++)
		magnitude +=
			fabs((double)measure_value(measure, profile_sample(measure->profile, i)));
	return magnitude;
}

static void scale_base(const Report *report, MeasureChoice *choice)
{
	for (guint i = 0; i < choice->base_measures->len; i++) {
		Measure *base = &g_array_index(choice->base_measures, Measure, i);
		const Measure *measure = measures_like(choice->measures, base);

		base->scale = measure ? diff_scale(report, measure, base) : 1;
		if (base->scale > 1)
			base->scale =
				MIN(base->scale, (double)MAX_SUM / MAX(magnitude_of(base), 1));
		base->sum = measure_scale(base, base->sum);
	}
}

MeasureChoice measure_choice(const Report *report)
{
	MeasureChoice choice = {.measures = measures_list(report->profile, NULL)};

	if (report->base) {
		choice.base_measures = measures_list(report->base, NULL);
		scale_base(report, &choice);
	}
	choice.shown = report->sample_type ? find_asked(choice.measures, report->sample_type)
					   : best(choice.measures, choice.base_measures);
	choice.base_shown = measures_like(choice.base_measures, choice.shown);
	return choice;
}

void measure_choice_clear(MeasureChoice *choice)
{
	g_clear_pointer(&choice->measures, g_array_unref);
	g_clear_pointer(&choice->base_measures, g_array_unref);
}
