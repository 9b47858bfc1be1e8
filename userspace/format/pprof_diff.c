#include "format/pprof.h"

#include "format/diff.h"
#include "profile/merge.h"

/* With this label, pprof gives shares out of the base's total. */
#define BASE_LABEL "pprof::base"

static void add_side(Profile *diff, Merge *merge, const Measure *measure, gboolean is_base)
{
	guint32 event = profile_add_event(
		diff,
		&(Event){.name = measure->type, .type = measure->type, .unit = measure->unit});
	ScaledSum sum = {0};

	for (guint32 i = 0; i < profile_sample_count(measure->profile); i++) {
		const Sample *source = profile_sample(measure->profile, i);

		if (source->event != measure->event)
			continue;

		gint64 value = measure_scale_next(measure, &sum, measure_value(measure, source));
		Sample sample = {.stack = merge_stack(merge, source->stack),
				 .labels = merge_labels(merge, source->labels),
				 .event = event,
				 .weight = is_base ? -value : value};

		if (is_base)
			sample.labels = profile_add_label(diff, sample.labels, BASE_LABEL, "true");
		profile_add_sample(diff, &sample, NULL);
	}
}

/* A sample count cannot be negative, so each measure that both have becomes an event of its own. */
static Profile *subtract(const Report *report, const MeasureChoice *choice)
{
	Profile *diff = profile_new(PROFILE_TOTALS);
	g_autoptr(Merge) from_profile = merge_new(diff, report->profile, NULL);
	g_autoptr(Merge) from_base = merge_new(diff, report->base, NULL);
	g_autofree char *description = diff_describe(report);

	for (guint i = 0; i < choice->measures->len; i++) {
		const Measure *measure = measures_at(choice->measures, i);
		const Measure *base = measures_like(choice->base_measures, measure);

		if (base) {
			add_side(diff, from_profile, measure, FALSE);
			add_side(diff, from_base, base, TRUE);
		}
	}
	profile_set_span(diff, profile_span(report->profile));
	profile_add_comment(diff, description);
	return diff;
}

GBytes *pprof_write(const Report *report)
{
	g_auto(MeasureChoice) choice = measure_choice(report);
	PprofOptions options = {.sample_type = choice.shown ? choice.shown->type : NULL,
				.max_bytes = report->max_bytes};

	if (!report->base)
		return pprof_encode(report->profile, &options);

	PprofOptions side = options;

	side.raw = TRUE;

	g_autoptr(Profile) diff = subtract(report, &choice);
	g_autoptr(GBytes) new = pprof_encode(report->profile, &side);
	g_autoptr(GBytes) old = pprof_encode(report->base, &side);

	options.sides = &(PprofSides){new, old, diff_normalize(report)};
	return new &&old ? pprof_encode(diff, &options) : NULL;
}
