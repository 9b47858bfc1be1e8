#include <signal.h>
#include <stdio.h>

#include "base/error.h"
#include "base/units.h"
#include "cli/cli.h"
#include "cli/options.h"
#include "cli/outputs.h"
#include "cli/record_session.h"
#include "cli/sampling_options.h"
#include "cli/selection_options.h"
#include "cli/summary.h"
#include "cli/target_options.h"
#include "profile/rewrite.h"

typedef struct {
	SamplingOptions sampling;
	SelectionOptions selection;
	Outputs *outputs;
	TargetOptions target;
	char *duration;
} RecordRequest;

static void request_clear(RecordRequest *request)
{
	sampling_options_clear(&request->sampling);
	selection_options_clear(&request->selection);
	outputs_free(request->outputs);
	g_free(request->duration);
	target_options_clear(&request->target);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(RecordRequest, request_clear)

static gboolean parse(RecordRequest *request, char **argv, GError **error)
{
	g_autofree GOptionEntry *sampling = sampling_options_entries(&request->sampling);
	g_autofree GOptionEntry *target = target_options_entries(&request->target);
	g_autofree GOptionEntry *selection = selection_options_entries(&request->selection);
	const GOptionEntry own[] = {
		{"duration", 'd', 0, G_OPTION_ARG_STRING, &request->duration,
		 "Stop after this long, such as 30s or 5m", "TIME"},
		G_OPTION_ENTRY_NULL,
	};
	Options options = {
		.synopsis = TARGET_SYNOPSIS,
		.summary =
			"Profile a command, processes, a cgroup or the whole host. The rate is 999 Hz for a\ncommand and 99 Hz otherwise. Ctrl-C ends the recording and writes it.",
		.examples = "  smolder record -- xz -9 -k FILE\n"
			    "  smolder record -p 1234 -d 30s -o cpu.pb.gz -o cpu.html\n"
			    "  smolder record -a -d 10s -o - --format folded",
		.entries = {target, own, sampling, selection, outputs_entries(request->outputs)},
		.operands = &request->target.operands,
		.command = &request->target.command,
	};

	return options_parse(&options, argv, error) &&
	       selection_options_resolve(&request->selection, error);
}

static gboolean parse_duration(const char *text, gint64 *duration, GError **error)
{
	return !text || (duration_parse(text, duration, error) &&
			 (*duration || error_usage(error, "-d %s is no time at all", text)));
}

static void say_notice(G_GNUC_UNUSED void *context, const char *message)
{
	if (isatty(STDERR_FILENO))
		summary_clear_progress();
	cli_say("%s", message);
}

static void note_coverage(Profile *profile, const Coverage *coverage)
{
	g_autofree char *share = coverage_describe(coverage), *warning = coverage_warn(coverage);
	const char *const lines[] = {share, warning};

	for (gsize i = 0; i < G_N_ELEMENTS(lines); i++) {
		if (!lines[i])
			continue;
		cli_say("%s", lines[i]);
		profile_add_comment(profile, lines[i]);
	}
}

/* As from a typing mistake or a missing module, and not by Ctrl-C. */
static gboolean has_failed_at_once(const Profile *profile, int status)
{
	return status && status != 128 + SIGINT && profile_span(profile).duration < SECOND;
}

/* NULL for all of it. A mistake that shows only now must not cost the recording. */
static Profile *select_from(const Profile *profile, const SelectionOptions *selection)
{
	if (!selection_options_are_given(selection))
		return NULL;

	g_autoptr(GError) error = NULL;
	g_autoptr(Profile) selected = profile_new_like(profile, profile_mode(profile));

	profile_copy(selected, profile, NULL);
	if (selection_options_apply(selection, &selected, &error))
		return g_steal_pointer(&selected);
	cli_say("%s; keeping every sample", error->message);
	return NULL;
}

static int record(RecordRequest *request, CollectorConfig *config, Session *session)
{
	g_autoptr(GError) error = NULL;
	g_autoptr(Profile) profile = profile_new(selection_options_need_times(&request->selection)
							 ? PROFILE_TIMED
							 : outputs_mode(request->outputs));
	int status;

	config->keeps_addresses = outputs_show_labels(request->outputs);
	session_hold_signals();

	g_autoptr(Collector) collector = collector_new(config, profile, &error);
	g_autofree char *title = target_options_describe(&request->target, &config->target);

	if (!collector)
		return cli_fail(error);
	if (!session_run(session, collector, profile, &status, &error)) {
		cli_fail(error);
		return status;
	}

	g_autoptr(Profile) selected = select_from(profile, &request->selection);
	Report report = {.profile = selected ?: profile,
			 .title = title,
			 .by = selected ? stack_filter_by(request->selection.filter) : NULL};

	summary_print(&report, collector_stats(collector));
	note_coverage(selected ?: profile, &collector_stats(collector)->coverage);
	g_clear_pointer(&collector, collector_free);
	if (has_failed_at_once(profile, status)) {
		cli_say("the command failed at once, with status %d", status);
		outputs_spare(request->outputs, "failed");
	}
	if (!outputs_write(request->outputs, &report, &error))
		return cli_fail(error);
	return status;
}

int cli_record(char **argv)
{
	g_auto(RecordRequest) request = {.outputs = outputs_new()};
	g_autoptr(GError) error = NULL;
	g_autoptr(Command) command = NULL;
	CollectorConfig config = {.notice = say_notice};
	Session session = {.target = &config.target};

	if (!parse(&request, argv, &error) ||
	    !target_options_resolve(&request.target, &config.target, &error) ||
	    !parse_duration(request.duration, &session.duration, &error) ||
	    !sampling_options_resolve(&request.sampling, target_default_hz(&config.target),
				      &config.sampling, &error) ||
	    !outputs_open(request.outputs, &error))
		return cli_fail(error);
	if (config.target.kind == TARGET_COMMAND) {
		CommandStreams streams = {STDIN_FILENO,
					  outputs_use_stdout(request.outputs) ? STDERR_FILENO
									      : STDOUT_FILENO,
					  STDERR_FILENO};

		command = target_options_fork(&request.target, &config.target, &config.sampling,
					      streams, &error);
		if (!command)
			return cli_fail(error);
		session.command = command;
	}
	return record(&request, &config, &session);
}
