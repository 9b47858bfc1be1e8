/* smolder view: profiles from files, or the difference between them, in any format. */
#include <string.h>

#include "base/error.h"
#include "cli/cli.h"
#include "cli/options.h"
#include "cli/outputs.h"
#include "cli/selection_options.h"
#include "format/combine.h"
#include "format/diff.h"
#include "format/format.h"
#include "format/line_up.h"

#define STATUS_GREW 3

typedef struct {
	GStrv files, bases;
	char *sample_type, *normalize, *fail_above;
	SelectionOptions selection;
	Outputs *outputs;
} ViewRequest;

static void request_clear(ViewRequest *request)
{
	g_strfreev(request->files);
	g_strfreev(request->bases);
	g_free(request->sample_type);
	g_free(request->normalize);
	g_free(request->fail_above);
	selection_options_clear(&request->selection);
	outputs_free(request->outputs);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(ViewRequest, request_clear)

static gboolean parse(ViewRequest *request, char **argv, GError **error)
{
	g_autofree GOptionEntry *selection = selection_options_entries(&request->selection);
	const GOptionEntry entries[] = {
		{"base", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &request->bases,
		 "Show what changed since FILE; may be repeated", "FILE"},
		{"normalize", 0, 0, G_OPTION_ARG_STRING, &request->normalize,
		 "Scale the base by none, time or total (time if a recording was bounded by time)",
		 "HOW"},
		{"fail-above", 0, 0, G_OPTION_ARG_STRING, &request->fail_above,
		 "Exit with 3 if a function grew by more than this share of the base", "PERCENT"},
		{"sample-type", 0, 0, G_OPTION_ARG_STRING, &request->sample_type,
		 "Show this sample type or event, such as off-cpu or alloc_space", "TYPE"},
		G_OPTION_ENTRY_NULL,
	};
	Options options = {
		.synopsis = "FILE...",
		.summary =
			"Render pprof, folded, jsonl or `perf script` files, or what changed since others.\n"
			"Several files are added up. - is standard input.",
		.examples =
			"Examples:\n"
			"  smolder view cpu.pb.gz\n"
			"  smolder view after.pb.gz --base before.pb.gz -o diff.html --fail-above 10%\n"
			"  smolder view run.jsonl --match thread=worker --from +1s --to +2s\n"
			"  smolder view heap.pb.gz --sample-type alloc_space -o - --format text\n",
		.entries = {entries, selection, outputs_entries(request->outputs)},
		.operands = &request->files,
	};

	if (!options_parse(&options, argv, error))
		return FALSE;
	return request->files[0] ||
	       error_usage(error, "view takes one or more files (see `smolder view --help`)");
}

static gboolean parse_percent(const char *text, double *share, GError **error)
{
	char *end;

	*share = g_ascii_strtod(text, &end) / 100;
	return (end > text && (gsize)(end - text) == strspn(text, "0123456789.") &&
		(!*end || g_str_equal(end, "%"))) ||
	       error_usage(error, "--fail-above takes a percentage such as 10%%, not \"%s\"", text);
}

static Profile *read_file(const ViewRequest *request, const char *path, SavedDiff *saved,
			  GError **error)
{
	if (outputs_replace(request->outputs, path)) {
		(void)error_usage(error, "%s is also an output; choose another path with -o", path);
		return NULL;
	}

	g_autoptr(Input) input = input_open(g_str_equal(path, "-") ? NULL : path, error);
	Profile *profile = input ? format_read_input(input, saved, error) : NULL;

	if (!profile)
		g_prefix_error(error, "cannot read %s: ", path);
	else if (!profile_sample_count(profile))
		cli_say("%s holds no samples", path);
	return profile;
}

/* Each file is selected from by itself, so that `+1s` counts from its own start. */
static Profile *read_files(const ViewRequest *request, char **paths, SavedDiff *saved,
			   GError **error)
{
	g_autoptr(Profile) sum = NULL;

	for (; *paths; paths++) {
		g_autoptr(Profile) profile = read_file(request, *paths, saved, error);

		if (!profile)
			return NULL;
		if (!selection_options_apply(&request->selection, &profile, error) ||
		    (saved && saved->base &&
		     !selection_options_apply(&request->selection, &saved->base, error))) {
			g_prefix_error(error, "%s: ", *paths);
			return NULL;
		}
		if (!sum) {
			sum = g_steal_pointer(&profile);
		} else if (!profile_combine(&sum, profile, !request->bases, error)) {
			g_prefix_error(error, "cannot add %s: ", *paths);
			return NULL;
		}
	}
	return g_steal_pointer(&sum);
}

static gboolean check_measures(const Report *report, GError **error)
{
	g_auto(MeasureChoice) choice = measure_choice(report);
	g_autofree char *types = measures_describe(choice.measures);

	if (report->sample_type && !choice.shown)
		return error_usage(error, "there is no sample type \"%s\"; the profile has %s",
				   report->sample_type, types);
	if (!report->base || choice.base_shown)
		return TRUE;

	g_autofree char *base_types = measures_describe(choice.base_measures);

	return error_failed(error, "cannot compare %s with a base that has %s",
			    report->sample_type ? report->sample_type : types, base_types);
}

static gboolean check_comparison(const ViewRequest *request, const Report *report, GError **error)
{
	if (!report->base)
		return (!request->normalize && !request->fail_above) ||
		       error_usage(error,
				   "--normalize and --fail-above need a --base to compare with");
	if (request->fail_above &&
	    (!profile_sample_count(report->profile) || !profile_sample_count(report->base)))
		return error_failed(error,
				    "--fail-above has nothing to judge by: the %s has no samples",
				    profile_sample_count(report->base) ? "profile" : "base");
	if (report->normalize == NORMALIZE_TIME && diff_normalize(report) != NORMALIZE_TIME)
		return error_failed(
			error, "cannot compare per second, as a file does not say how long it is; "
			       "--normalize total compares shares");
	if (request->bases && !request->normalize && diff_normalize(report) == NORMALIZE_NONE &&
	    g_strv_length(request->files) != g_strv_length(request->bases))
		return error_usage(error,
				   "the sum of %u files does not compare with that of %u; "
				   "give as many of each, or choose with --normalize",
				   g_strv_length(request->files), g_strv_length(request->bases));
	return TRUE;
}

static void append_names(GString *title, char **paths)
{
	g_autofree char *name = g_filename_display_basename(paths[0]);

	g_string_append(title, name);
	if (paths[1])
		g_string_append_printf(title, " and %u more", g_strv_length(paths) - 1);
}

static char *make_title(const ViewRequest *request)
{
	GString *title = g_string_new(NULL);

	if (request->bases) {
		append_names(title, request->bases);
		g_string_append(title, " → ");
	}
	append_names(title, request->files);
	return g_string_free(title, FALSE);
}

static int judge(const ViewRequest *request, const Report *report, double share)
{
	g_autofree char *growth = diff_find_growth(report, share);

	if (!growth) {
		cli_say("no function grew by more than %g%% of the base, beyond noise",
			100 * share);
		return 0;
	}
	cli_say("over --fail-above %s:", request->fail_above);
	for (char *rest = growth, *line; (line = strsep(&rest, "\n"));)
		cli_say("%s", line);
	return STATUS_GREW;
}

static gboolean view(ViewRequest *request, int *status, GError **error)
{
	g_auto(SavedDiff) saved = {0};
	Normalize normalize = NORMALIZE_DEFAULT;
	double share = 0;

	if ((request->normalize && !normalize_parse(request->normalize, &normalize, error)) ||
	    (request->fail_above && !parse_percent(request->fail_above, &share, error)) ||
	    !selection_options_resolve(&request->selection, error) ||
	    !outputs_open(request->outputs, error))
		return FALSE;

	gboolean is_alone = !request->bases && !request->files[1];
	g_autoptr(Profile) profile =
		read_files(request, request->files, is_alone ? &saved : NULL, error);
	g_autoptr(Profile) base = profile && request->bases
					  ? read_files(request, request->bases, NULL, error)
					  : g_steal_pointer(&saved.base);

	if (!profile || (request->bases && !base))
		return FALSE;
	if (request->bases)
		profiles_line_up(&profile, &base);

	g_autofree char *title = make_title(request);
	Report report = {profile,
			 base,
			 title,
			 request->sample_type,
			 .max_bytes = FORMAT_MAX_BYTES,
			 .by = stack_filter_by(request->selection.filter),
			 .normalize = normalize ?: saved.normalize};

	if (!check_measures(&report, error) || !check_comparison(request, &report, error) ||
	    !outputs_write(request->outputs, &report, error))
		return FALSE;
	if (request->fail_above)
		*status = judge(request, &report, share);
	return TRUE;
}

int cli_view(char **argv)
{
	g_auto(ViewRequest) request = {.outputs = outputs_new()};
	g_autoptr(GError) error = NULL;
	int status = 0;

	return parse(&request, argv, &error) && view(&request, &status, &error) ? status
										: cli_fail(error);
}
