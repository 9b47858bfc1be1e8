/* smolder view: any pprof or folded file, or the difference between two, in any format. */
#include "base/error.h"
#include "base/user_file.h"
#include "cli/cli.h"
#include "cli/options.h"
#include "cli/outputs.h"
#include "format/format.h"
#include "format/measure.h"

static Profile *read_profile(const char *path, const Outputs *outputs, GError **error)
{
	if (outputs_replace(outputs, path)) {
		(void)error_usage(error, "%s is also an output; choose another path with -o", path);
		return NULL;
	}

	g_autoptr(GBytes) bytes =
		user_file_read(g_str_equal(path, "-") ? NULL : path, FORMAT_MAX_BYTES, error);
	Profile *profile = bytes ? format_read(bytes, error) : NULL;

	if (!profile)
		g_prefix_error(error, "cannot read %s: ", path);
	else if (!profile_sample_count(profile))
		cli_say("%s holds no samples", path);
	return profile;
}

static char *list_types(const GArray *measures)
{
	GString *list = g_string_new(NULL);

	for (guint i = 0; i < measures->len; i++)
		g_string_append_printf(list, "%s%s (%s)", i ? ", " : "",
				       measures_at(measures, i)->type,
				       measures_at(measures, i)->unit);
	return g_string_free(list, FALSE);
}

static gboolean check_measures(const Report *report, GError **error)
{
	g_auto(MeasureChoice) choice = measure_choice(report);
	g_autofree char *types = list_types(choice.measures);

	if (report->sample_type && !choice.shown)
		return error_usage(error, "there is no sample type \"%s\"; the profile has %s",
				   report->sample_type, types);
	if (!report->base || choice.base_shown)
		return TRUE;

	g_autofree char *base_types = list_types(choice.base_measures);

	return error_failed(error, "cannot compare %s with a base that has %s",
			    report->sample_type ? report->sample_type : types, base_types);
}

static char *make_title(const char *path, const char *base_path)
{
	g_autofree char *name = g_filename_display_basename(path);
	g_autofree char *base_name = base_path ? g_filename_display_basename(base_path) : NULL;

	return base_name ? g_strconcat(base_name, " → ", name, NULL) : g_steal_pointer(&name);
}

static gboolean view(const char *path, const char *base_path, const char *sample_type,
		     Outputs *outputs, GError **error)
{
	if (!outputs_open(outputs, error))
		return FALSE;
	if (outputs_mode(outputs) == PROFILE_TIMED)
		return error_usage(
			error,
			"pprof and folded files hold no sample times; `record` and `query` write jsonl");

	g_autoptr(Profile) profile = read_profile(path, outputs, error);
	g_autoptr(Profile) base =
		profile && base_path ? read_profile(base_path, outputs, error) : NULL;
	g_autofree char *title = make_title(path, base_path);
	Report report = {profile, base, title, sample_type, .max_bytes = FORMAT_MAX_BYTES};

	if (!profile || (base_path && !base))
		return FALSE;
	return check_measures(&report, error) && outputs_write(outputs, &report, error);
}

int cli_view(char **argv)
{
	g_autoptr(Outputs) outputs = outputs_new();
	g_autoptr(GError) error = NULL;
	g_auto(GStrv) files = NULL;
	g_autofree char *base = NULL, *sample_type = NULL;
	const GOptionEntry entries[] = {
		{"base", 0, 0, G_OPTION_ARG_FILENAME, &base, "Show what changed since FILE",
		 "FILE"},
		{"sample-type", 0, 0, G_OPTION_ARG_STRING, &sample_type,
		 "Show this sample type, such as alloc_space, in place of the file's default",
		 "TYPE"},
		G_OPTION_ENTRY_NULL,
	};
	Options options = {
		.synopsis = "FILE",
		.summary =
			"Render a pprof or folded file, or the difference between two. - is standard input.",
		.examples =
			"Examples:\n"
			"  smolder view cpu.pb.gz\n"
			"  smolder view after.pb.gz --base before.pb.gz -o diff.html\n"
			"  smolder view heap.pb.gz --sample-type alloc_space -o - --format text\n",
		.entries = {entries, outputs_entries(outputs)},
		.operands = &files,
	};

	if (!options_parse(&options, argv, &error))
		return cli_fail(error);
	if (g_strv_length(files) != 1) {
		cli_say("view takes one pprof or folded file; to compare two, use `smolder view NEW --base OLD`");
		return ERROR_USAGE;
	}
	return view(files[0], base, sample_type, outputs, &error) ? 0 : cli_fail(error);
}
