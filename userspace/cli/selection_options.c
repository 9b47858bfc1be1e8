#include "cli/selection_options.h"

#include <string.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/times.h"
#include "base/units.h"
#include "cli/cli.h"
#include "profile/rewrite.h"

/* A time of day is the last such time before this long after the recording's end. */
#define HALF_DAY (SECOND * 12 * 3600)

void selection_options_clear(SelectionOptions *options)
{
	g_free(options->from);
	g_free(options->to);
	g_strfreev(options->match);
	g_strfreev(options->stacks.focus);
	g_strfreev(options->stacks.ignore);
	g_strfreev(options->stacks.hide);
	g_free(options->stacks.by);
	matchers_free(options->matchers);
	stack_filter_free(options->filter);
}

GOptionEntry *selection_options_entries(SelectionOptions *options)
{
	/* FILENAME takes the bytes as they are, whatever the locale. */
	const GOptionEntry entries[] = {
		{"from", 0, 0, G_OPTION_ARG_FILENAME, &options->from,
		 "Start of the range (default: the oldest sample); +1.5s counts from a recording's start",
		 "TIME"},
		{"to", 0, 0, G_OPTION_ARG_FILENAME, &options->to,
		 "End of the range (default: the newest sample)", "TIME"},
		{"match", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &options->match,
		 "Keep samples whose label matches; also K!=V, K=~REGEX, K!~REGEX", "K=V"},
		{"focus", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &options->stacks.focus,
		 "Keep the stacks that hold a matching function", "REGEX"},
		{"ignore", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &options->stacks.ignore,
		 "Drop the stacks that hold a matching function", "REGEX"},
		{"hide", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &options->stacks.hide,
		 "Fold kernel, native or inlined frames into their callers", "KIND,..."},
		{"by", 0, 0, G_OPTION_ARG_FILENAME, &options->stacks.by,
		 "Table rows: function, line or a label such as thread, which also becomes the root frame",
		 "WHAT"},
		G_OPTION_ENTRY_NULL,
	};

	return g_memdup2(entries, sizeof(entries));
}

gboolean selection_options_resolve(SelectionOptions *options, GError **error)
{
	gint64 now = g_get_real_time() * MICROSECOND, from = 0, to = 0;
	gboolean are_alike = options->from && options->to && *options->from == *options->to &&
			     strchr("+-", *options->from);

	if (are_alike &&
	    !time_parse_range(options->from, options->to, now, NULL, &from, &to, error))
		return FALSE;
	if ((options->from && !time_parse(options->from, now, NULL, &from, error)) ||
	    (options->to && !time_parse(options->to, now, NULL, &to, error)))
		return FALSE;
	if (options->match && !(options->matchers = matchers_parse(options->match, error)))
		return FALSE;
	options->filter = stack_filter_new(&options->stacks, error);
	return options->filter != NULL;
}

gboolean selection_options_are_given(const SelectionOptions *options)
{
	const StackFilterText *stacks = &options->stacks;

	return options->from || options->to || options->match || stacks->focus || stacks->ignore ||
	       stacks->hide || stacks->by;
}

gboolean selection_options_need_times(const SelectionOptions *options)
{
	/* Totals hold no CPU either. */
	for (char **match = options->match; match && *match; match++)
		if (g_regex_match_simple("(^|[{,\\s])cpu\\s*[=!]", *match, G_REGEX_RAW, 0))
			return TRUE;
	return options->from || options->to || !g_strcmp0(options->stacks.by, "cpu");
}

/* A time that counts from an end of the recording becomes Unix nanoseconds. */
static gboolean anchor(const char *text, ProfileSpan span, char **anchored, GError **error)
{
	gint64 time;

	if (!text || (*text != '+' && *text != '-')) {
		*anchored = g_strdup(text);
		return TRUE;
	}
	if (!time_parse(text, span.start + (*text == '-' ? span.duration : 0), NULL, &time, error))
		return FALSE;
	*anchored = g_strdup_printf("@%019" G_GINT64_FORMAT, MAX(time, 1));
	return TRUE;
}

static gboolean find_range(const SelectionOptions *options, ProfileSpan span, Selection *selection,
			   GError **error)
{
	g_autofree char *from = NULL, *to = NULL;
	gint64 end = span.start + span.duration;
	gint64 now = MIN(g_get_real_time() * MICROSECOND - HALF_DAY, end) + HALF_DAY;

	if (!anchor(options->from, span, &from, error) || !anchor(options->to, span, &to, error) ||
	    !time_parse_range(from, to, now, NULL, &selection->from, &selection->to, error))
		return FALSE;
	if ((from && selection->from > end) || (to && selection->to <= span.start)) {
		g_autofree char *start = time_format(span.start, NULL);
		g_autofree char *length = duration_format(span.duration);

		return error_failed(
			error,
			"the recording has nothing in that range; it starts at %s and lasts %s",
			start, length);
	}
	return TRUE;
}

static gboolean select_samples(const SelectionOptions *options, Profile **recording, GError **error)
{
	Selection selection = {.matchers = options->matchers};
	ProfileSpan span = profile_span(*recording);

	if ((options->from || options->to) && !find_range(options, span, &selection, error))
		return FALSE;

	Profile *selected = profile_new_like(*recording, profile_mode(*recording));

	if (options->from || options->to) {
		gint64 start = MAX(span.start, selection.from);
		gint64 end = MIN(span.start + span.duration, selection.to ?: G_MAXINT64);

		profile_set_span(selected, (ProfileSpan){start, end - start});
		if (end - start < span.duration)
			profile_set_bound(selected, BOUND_BY_TIME);
	}
	profile_merge(selected, *recording, &selection);
	profile_free(*recording);
	*recording = selected;
	return TRUE;
}

/* Selecting, even all of it, leaves one snapshot of each gauge. */
static gboolean has_snapshots(const Profile *profile)
{
	for (guint32 i = 0; i < profile_event_count(profile); i++)
		if (profile_event(profile, i)->is_gauge && profile_mode(profile) == PROFILE_TIMED)
			return TRUE;
	return FALSE;
}

/* The keys that the profile's samples can be told apart by. */
static GStrv list_keys(const Profile *profile)
{
	g_autoptr(GStrvBuilder) keys = g_strv_builder_new();
	g_autofree guint8 *is_listed = g_new0(guint8, profile_string_count(profile));

	for (LabelsId id = 1; id < profile_labels_count(profile); id++) {
		guint length;
		const Label *labels = profile_labels(profile, id, &length);

		for (guint i = 0; i < length; i++) {
			if (!is_listed[labels[i].key])
				g_strv_builder_add(keys, profile_string(profile, labels[i].key));
			is_listed[labels[i].key] = TRUE;
		}
	}
	g_strv_builder_add_many(keys, "pid", "tid", "cpu", "event", NULL);
	return g_strv_builder_end(keys);
}

gboolean selection_options_apply(const SelectionOptions *options, Profile **recording,
				 GError **error)
{
	const char *label = stack_filter_label(options->filter);
	gboolean had_samples = profile_sample_count(*recording) > 0;
	g_auto(GStrv) keys = list_keys(*recording);
	g_autofree char *key_list = g_strjoinv(", ", keys);

	if (selection_options_need_times(options) && profile_mode(*recording) != PROFILE_TIMED)
		return error_usage(
			error,
			"pprof and folded files hold no times or CPUs to select by; `record -o FILE.jsonl` keeps them");
	if (label && had_samples && !g_strv_contains((const char *const *)keys, label))
		return error_usage(error,
				   "--by takes function, line or a label; the labels are %.500s",
				   key_list);
	if ((options->matchers || options->from || options->to || has_snapshots(*recording)) &&
	    !select_samples(options, recording, error))
		return FALSE;
	if (had_samples && options->matchers && !profile_sample_count(*recording)) {
		cli_say("no sample matches; the labels are %.500s", key_list);
		return TRUE;
	}
	if (!stack_filter_apply(options->filter, recording, error))
		return FALSE;
	if (had_samples && !profile_sample_count(*recording))
		cli_say("the selection leaves no samples");
	return TRUE;
}
