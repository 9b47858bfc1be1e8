#include "format/diff.h"

#include <math.h>

#include "base/error.h"
#include "base/units.h"
#include "format/read_limits.h"
#include "format/spelling.h"

#define GROWTHS_LISTED 10

gboolean normalize_parse(const char *text, Normalize *normalize, GError **error)
{
	static const char *const names[] = {
		[NORMALIZE_NONE] = "none", [NORMALIZE_TIME] = "time", [NORMALIZE_TOTAL] = "total"};

	for (Normalize i = NORMALIZE_NONE; i < G_N_ELEMENTS(names); i++) {
		if (!g_ascii_strcasecmp(text, names[i])) {
			*normalize = i;
			return TRUE;
		}
	}
	return error_usage(error, "cannot normalize by \"%s\"; use none, time or total", text);
}

Normalize diff_normalize(const Report *report)
{
	const Profile *new = report->profile, *old = report->base;

	if (report->normalize != NORMALIZE_DEFAULT && report->normalize != NORMALIZE_TIME)
		return report->normalize;
	if (profile_span(new).duration <= 0 || profile_span(old).duration <= 0)
		return NORMALIZE_NONE;
	return report->normalize == NORMALIZE_TIME || profile_bound(new) == BOUND_BY_TIME ||
			       profile_bound(old) == BOUND_BY_TIME
		       ? NORMALIZE_TIME
		       : NORMALIZE_NONE;
}

double diff_scale(const Report *report, const Measure *measure, const Measure *base)
{
	Normalize normalize = diff_normalize(report);

	if (normalize == NORMALIZE_TOTAL && measure->sum > 0 && base->sum > 0)
		return (double)measure->sum / (double)base->sum;
	if (normalize == NORMALIZE_TIME &&
	    !profile_event(measure->profile, measure->event)->is_gauge)
		return (double)profile_span(report->profile).duration /
		       (double)profile_span(report->base).duration;
	return 1;
}

static char *describe_length(const Profile *profile)
{
	gint64 duration = profile_span(profile).duration;

	return duration > 0 ? duration_format(duration) : g_strdup("of unknown length");
}

char *diff_describe(const Report *report)
{
	g_autofree char *old = describe_length(report->base);
	g_autofree char *new = describe_length(report->profile);
	gboolean are_whole = profile_bound(report->base) == BOUND_BY_COMMAND &&
			     profile_bound(report->profile) == BOUND_BY_COMMAND;
	Normalize normalize = diff_normalize(report);
	guint levels = 0, events = profile_event_count(report->profile);

	for (guint32 event = 0; event < events; event++)
		levels += profile_event(report->profile, event)->is_gauge;
	if (normalize == NORMALIZE_TIME && levels && levels == events)
		normalize = NORMALIZE_NONE;

	const char *how =
		normalize == NORMALIZE_TIME    ? "per second, with the old scaled to the new length"
		: normalize == NORMALIZE_TOTAL ? "by share, with the old scaled to the new total"
		: are_whole		       ? "as they are, as whole commands"
					       : "as they are";
	const char *but = normalize == NORMALIZE_TIME && levels ? ", but gauges as they are" : "";

	return g_strdup_printf("compared %s%s (old %s, new %s)", how, but, old, new);
}

const Measure *diff_sample_counts(const GArray *measures, const Measure *measure)
{
	const Event *event = profile_event(measure->profile, measure->event);
	const Measure *counts = measures_of_event(measures, measure->event, MEASURE_COUNT);

	/* Every wait is measured, and with a period of 1 every event is. */
	if (g_str_equal(event->type, "off_cpu") || g_str_equal(event->type, "wakeup") ||
	    (event->period == 1 && counts && counts->sum == measure->sum))
		return NULL;
	if (!counts && g_str_equal(measure->type, "samples") && g_str_equal(measure->unit, "count"))
		return measure;
	return counts;
}

/* Of a sum of `count` samples of equal weight, which arrive at random. */
static double variance(gint64 value, gint64 count)
{
	return count > 0 ? (double)value * (double)value / (double)count : 0;
}

Change diff_change(gint64 old, gint64 old_count, gint64 new, gint64 new_count)
{
	double deviation = sqrt(variance(old, old_count) + variance(new, new_count));

	return (Change){old, new, (gint64)MIN(DIFF_NOISE_DEVIATIONS * deviation, (double)MAX_SUM)};
}

static FunctionValue *count_samples(const CallTree *tree, const GArray *measures,
				    const Measure *measure)
{
	const Measure *counts = diff_sample_counts(measures, measure);
	Measure unscaled = counts ? *counts : (Measure){0};

	unscaled.scale = 0;
	return call_tree_function_values(tree, counts ? &unscaled : NULL);
}

FunctionChange *diff_functions(const CallTree *tree, const MeasureChoice *choice,
			       const Measure *measure)
{
	const Measure *base = measures_like(choice->base_measures, measure);
	g_autofree FunctionValue *old = call_tree_function_values(tree, base);
	g_autofree FunctionValue *new = call_tree_function_values(tree, measure);
	g_autofree FunctionValue *old_counts = count_samples(tree, choice->base_measures, base);
	g_autofree FunctionValue *new_counts = count_samples(tree, choice->measures, measure);
	FunctionChange *changes = g_new0(FunctionChange, tree->function_count);

	for (guint32 i = 0; i < tree->function_count; i++)
		changes[i] = (FunctionChange){diff_change(old[i].self, old_counts[i].self,
							  new[i].self, new_counts[i].self),
					      diff_change(old[i].total, old_counts[i].total,
							  new[i].total, new_counts[i].total)};
	return changes;
}

static void append_growth(GString *out, const TreeFunction *function, Change change,
			  const Measure *base)
{
	g_autofree char *where = spelling_of_place(function);

	g_string_append_printf(out, "%s%.200s%s%.200s%s grew from ", out->len ? "\n" : "",
			       function->name, *where ? " (" : "", where, *where ? ")" : "");
	measure_append(out, base->unit, change.old);
	g_string_append(out, " to ");
	measure_append(out, base->unit, change.new);
	if (base->sum)
		g_string_append_printf(out, ", by %.1f%% of the base",
				       100 * (double)(change.new - change.old) / (double)base->sum);
}

char *diff_find_growth(const Report *report, double share)
{
	g_auto(MeasureChoice) choice = measure_choice(report);

	if (!choice.base_shown)
		return NULL;

	g_autoptr(CallTree) tree = call_tree_new(report, MERGE_FUNCTIONS);
	g_autofree FunctionChange *changes = diff_functions(tree, &choice, choice.shown);
	g_autofree guint8 *is_listed = g_new0(guint8, tree->function_count);
	g_autofree guint8 *calls_grown = g_new0(guint8, tree->node_count);
	GString *out = g_string_new(NULL);

	for (guint32 i = tree->node_count, listed = 0; --i && listed < GROWTHS_LISTED;) {
		const TreeNode *node = &tree->nodes[i];
		Change total = changes[node->function].total, self = changes[node->function].self;
		double limit = share * (double)choice.base_shown->sum;
		gboolean grew = tree->functions[node->function].kind != KIND_PROCESS &&
				change_is_real(total) && (double)(total.new - total.old) > limit;

		calls_grown[node->parent] |= grew || calls_grown[i];
		if (!grew || is_listed[node->function] ||
		    (calls_grown[i] && (double)(self.new - self.old) <= limit))
			continue;
		is_listed[node->function] = TRUE;
		listed++;
		append_growth(out, &tree->functions[node->function], total, choice.base_shown);
	}
	return g_string_free(out, !out->len);
}
