#include "cli/outputs.h"

#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"
#include "cli/cli.h"
#include "cli/destination.h"
#include "format/diff.h"
#include "format/format.h"
#include "format/measure.h"
#include "format/source_text.h"

#define DISCARD "/dev/null"

typedef struct {
	const char *path;
	const Format *format;
	DestinationKind kind;
} OutputFile;

struct Outputs {
	GStrv paths;
	char *format;
	GStrv source_folders;
	SourceText *sources;
	GOptionEntry entries[4];
	GArray *list;
};

Outputs *outputs_new(void)
{
	Outputs *outputs = g_new(Outputs, 1);

	*outputs = (Outputs){
		.entries =
			{{"output", 'o', 0, G_OPTION_ARG_FILENAME_ARRAY, &outputs->paths,
			  "Write FILE: .html, .svg, .pb.gz, .folded, .txt, .jsonl or .json.gz; may be repeated (profile.html)",
			  "FILE"},
			 {"format", 0, 0, G_OPTION_ARG_STRING, &outputs->format,
			  "The format for `-o -`: html, svg, pprof, folded, text, jsonl or firefox",
			  "NAME"},
			 {"source", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &outputs->source_folders,
			  "Put source text from below DIR into the page; PREFIX=DIR if it was built or run elsewhere",
			  "DIR"}},
		.list = g_array_new(FALSE, FALSE, sizeof(OutputFile)),
	};
	return outputs;
}

void outputs_free(Outputs *outputs)
{
	if (!outputs)
		return;
	g_strfreev(outputs->paths);
	g_free(outputs->format);
	g_strfreev(outputs->source_folders);
	source_text_free(outputs->sources);
	g_array_unref(outputs->list);
	g_free(outputs);
}

const GOptionEntry *outputs_entries(Outputs *outputs)
{
	return outputs->entries;
}

static const OutputFile *output_at(const Outputs *outputs, guint index)
{
	return &g_array_index(outputs->list, OutputFile, index);
}

static const Format *choose_format(const char *path, const Format *named, GError **error)
{
	const Format *format = format_by_path(path, NULL);

	if (format || named)
		return format ? format : named;
	if (g_str_equal(path, DISCARD))
		return format_by_name("pprof", error);
	if (!g_str_equal(path, "-"))
		return format_by_path(path, error);
	(void)error_usage(
		error,
		"`-o -` needs a format; add --format text, folded, pprof, svg, html, jsonl or firefox");
	return NULL;
}

static gboolean add_output(Outputs *outputs, const char *path, const Format *named, GError **error)
{
	OutputFile output = {.path = path, .format = choose_format(path, named, error)};

	if (!output.format)
		return FALSE;
	if (!destination_check(path, &output.kind, error)) {
		g_prefix_error(error, "cannot write %s: ", path);
		return FALSE;
	}
	if (output.kind == DESTINATION_STDOUT && outputs_use_stdout(outputs))
		return error_usage(error, "only one output can go to standard output");
	if (output.kind == DESTINATION_STDOUT &&
	    g_str_has_suffix(output.format->extension, ".gz") && isatty(STDOUT_FILENO))
		return error_usage(error,
				   "%s is binary; redirect standard output, or use -o FILE%s",
				   output.format->name, output.format->extension);
	g_array_append_val(outputs->list, output);
	return TRUE;
}

static gboolean has_page(const Outputs *outputs)
{
	for (guint i = 0; i < outputs->list->len; i++)
		if (output_at(outputs, i)->format->has_tracks)
			return TRUE;
	return FALSE;
}

static gboolean open_sources(Outputs *outputs, GError **error)
{
	if (!has_page(outputs))
		return error_usage(error, "--source is for an .html output");
	outputs->sources = source_text_open(outputs->source_folders, error);
	return outputs->sources != NULL;
}

gboolean outputs_open(Outputs *outputs, GError **error)
{
	const Format *named = outputs->format ? format_by_name(outputs->format, error) : NULL;
	gboolean used = !named;

	if (outputs->format && !named)
		return FALSE;
	if (!outputs->paths) {
		outputs->paths = g_new0(char *, 2);
		outputs->paths[0] =
			g_strconcat("profile", named ? named->extension : ".html", NULL);
	}
	for (guint i = 0; outputs->paths[i]; i++) {
		if (!add_output(outputs, outputs->paths[i], named, error))
			return FALSE;
		used |= output_at(outputs, i)->format == named;
	}
	if (outputs->source_folders && !open_sources(outputs, error))
		return FALSE;
	return used ||
	       error_usage(error, "--format %s disagrees with the extension of %s; leave one out",
			   outputs->format, outputs->paths[0]);
}

ProfileMode outputs_mode(const Outputs *outputs)
{
	for (guint i = 0; i < outputs->list->len; i++)
		if (output_at(outputs, i)->format->timed)
			return PROFILE_TIMED;
	return has_page(outputs) ? PROFILE_TIMED_WHILE_FEW : PROFILE_TOTALS;
}

gboolean outputs_are_pictures(const Outputs *outputs)
{
	for (guint i = 0; i < outputs->list->len; i++)
		if (!output_at(outputs, i)->format->is_picture)
			return FALSE;
	return TRUE;
}

gboolean outputs_use_stdout(const Outputs *outputs)
{
	for (guint i = 0; i < outputs->list->len; i++)
		if (output_at(outputs, i)->kind == DESTINATION_STDOUT)
			return TRUE;
	return FALSE;
}

gboolean outputs_show_labels(const Outputs *outputs)
{
	for (guint i = 0; i < outputs->list->len; i++)
		if (output_at(outputs, i)->format->labelled)
			return TRUE;
	return FALSE;
}

gboolean outputs_replace(const Outputs *outputs, const char *path)
{
	struct stat theirs, ours;

	for (guint i = 0; i < outputs->list->len; i++)
		if (output_at(outputs, i)->kind == DESTINATION_FILE && !stat(path, &theirs) &&
		    !stat(output_at(outputs, i)->path, &ours) && ours.st_dev == theirs.st_dev &&
		    ours.st_ino == theirs.st_ino)
			return TRUE;
	return FALSE;
}

void outputs_spare(Outputs *outputs, const char *tag)
{
	for (guint i = 0; i < outputs->list->len; i++) {
		OutputFile *output = &g_array_index(outputs->list, OutputFile, i);
		g_autofree char *path = g_strdup(output->path);
		const char *name = strrchr(path, '/') ?: path;
		int stem = (int)(strchrnul(name + 1, '.') - path);
		struct stat status;

		if (output->kind != DESTINATION_FILE || stat(path, &status) || !status.st_size)
			continue;
		cli_say("kept the earlier %s", path);
		g_free(outputs->paths[i]);
		output->path = outputs->paths[i] =
			g_strdup_printf("%.*s.%s%s", stem, path, tag, path + stem);
	}
}

static void announce(const OutputFile *output, const Report *report)
{
	if (output->kind == DESTINATION_FILE)
		cli_say("wrote %s", output->path);
	if (!output->format->one_value || report->sample_type ||
	    profile_event_count(report->profile) < 2)
		return;

	g_auto(MeasureChoice) choice = measure_choice(report);

	if (choice.shown)
		cli_say("%s has room for one event, and shows %s; .html, .pb.gz and .txt hold them all",
			output->format->name, choice.shown->name);
}

static gboolean drain(void *out, GString *text, G_GNUC_UNUSED gsize held)
{
	destination_put(out, text->str, text->len);
	g_string_truncate(text, 0);
	return destination_wants_more(out);
}

static gboolean write_output(const OutputFile *output, Report report, GError **error)
{
	g_autoptr(OpenDestination) out = destination_open(output->path, error);

	if (!out)
		return FALSE;
	/* A list of samples is about as long as the file that it came from, so needs no limit. */
	if (!report.max_bytes || output->format->timed) {
		report.drain = drain;
		report.drain_context = out;
	}

	g_autoptr(GBytes) rest = output->format->write(&report);

	if (rest)
		destination_put(out, g_bytes_get_data(rest, NULL), g_bytes_get_size(rest));
	else if (destination_wants_more(out))
		return error_failed(error,
				    "it would pass the limit of %zu MiB; html takes the least",
				    report.max_bytes >> 20);
	return destination_finish(out, error);
}

static gboolean check_times(const Outputs *outputs, const Report *report, GError **error)
{
	for (guint i = 0; i < outputs->list->len; i++) {
		const Format *format = output_at(outputs, i)->format;

		if (format->timed && report->base)
			return error_usage(error, "%s lists samples, and cannot show a diff",
					   format->name);
		if (format->timed && profile_mode(report->profile) != PROFILE_TIMED)
			return error_usage(
				error,
				"pprof and folded files hold no sample times; `record` and `query` write %s",
				format->name);
	}
	return TRUE;
}

gboolean outputs_write(Outputs *outputs, const Report *report, GError **error)
{
	g_autoptr(GString) failures = g_string_new(NULL);
	g_autofree char *comparison = report->base ? diff_describe(report) : NULL;
	Report sourced = *report;

	if (!check_times(outputs, report, error))
		return FALSE;
	if (comparison)
		cli_say("%s", comparison);
	sourced.sources = outputs->sources;
	/* Files first: a stream can block for ever. */
	for (int files = 1; files >= 0; files--) {
		for (guint i = 0; i < outputs->list->len; i++) {
			const OutputFile *output = output_at(outputs, i);
			g_autoptr(GError) cause = NULL;

			if ((output->kind == DESTINATION_FILE) != files)
				continue;
			if (write_output(output, sourced, &cause))
				announce(output, report);
			else
				g_string_append_printf(failures, "%scannot write %s: %s",
						       failures->len ? "\n" : "", output->path,
						       cause->message);
		}
	}
	if (outputs->sources && source_text_found(outputs->sources))
		cli_say("the page holds source text from %u file(s)",
			source_text_found(outputs->sources));
	else if (outputs->sources)
		cli_say("--source has no readable file that the profile names; for paths recorded "
			"elsewhere, give PREFIX=DIR");
	return !failures->len || error_failed(error, "%s", failures->str);
}
