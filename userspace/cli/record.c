#include <stdio.h>

#include "base/error.h"
#include "base/units.h"
#include "cli/cli.h"
#include "cli/options.h"
#include "cli/outputs.h"
#include "cli/record_session.h"
#include "cli/sampling_options.h"
#include "cli/summary.h"

#define COMMAND_HZ 999
#define OTHER_HZ 99

typedef struct {
	SamplingOptions sampling;
	Outputs *outputs;
	char *duration, *cgroup;
	GStrv pid_lists, operands;
	gboolean all;
	char **command;
	GArray *pids;
} RecordRequest;

static void request_clear(RecordRequest *request)
{
	sampling_options_clear(&request->sampling);
	outputs_free(request->outputs);
	g_free(request->duration);
	g_free(request->cgroup);
	g_strfreev(request->pid_lists);
	g_strfreev(request->operands);
	g_array_unref(request->pids);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(RecordRequest, request_clear)

static gboolean parse(RecordRequest *request, char **argv, GError **error)
{
	g_autofree GOptionEntry *sampling = sampling_options_entries(&request->sampling);
	const GOptionEntry own[] = {
		{"pid", 'p', 0, G_OPTION_ARG_STRING_ARRAY, &request->pid_lists,
		 "Profile running processes, and the children that they start", "PID,..."},
		{"cgroup", 0, 0, G_OPTION_ARG_FILENAME, &request->cgroup,
		 "Profile a cgroup and those below it", "PATH"},
		{"all", 'a', 0, G_OPTION_ARG_NONE, &request->all, "Profile the whole host", NULL},
		{"duration", 'd', 0, G_OPTION_ARG_STRING, &request->duration,
		 "Stop after this long, such as 30s or 5m", "TIME"},
		G_OPTION_ENTRY_NULL,
	};
	Options options = {
		.synopsis = "(-- COMMAND... | -p PID,... | --cgroup PATH | -a)",
		.summary =
			"Profile a command, processes, a cgroup or the whole host. The rate is 999 Hz for a\ncommand and 99 Hz otherwise. Ctrl-C ends the recording and writes it.",
		.examples = "  smolder record -- xz -9 -k FILE\n"
			    "  smolder record -p 1234 -d 30s -o cpu.pb.gz -o cpu.html\n"
			    "  smolder record -a -d 10s -o - --format folded",
		.entries = {own, sampling, outputs_entries(request->outputs)},
		.operands = &request->operands,
		.command = &request->command,
	};

	if (!options_parse(&options, argv, error))
		return FALSE;
	if (request->operands && request->operands[0])
		return error_usage(
			error,
			"\"%s\" is not an option: put -- before a command, as in `smolder record -- %s`",
			request->operands[0], request->operands[0]);
	return TRUE;
}

static gboolean parse_pids(RecordRequest *request, GError **error)
{
	g_autofree char *joined = g_strjoinv(",", request->pid_lists);
	/* Spaces and newlines too, for the sake of "$(pidof NAME)" and "$(pgrep NAME)". */
	g_auto(GStrv) words = g_strsplit_set(joined, ", \n", -1);
	gint64 pid;

	for (char **word = words; *word; word++) {
		if (!**word)
			continue;
		if (!g_ascii_string_to_signed(*word, 10, 1, G_MAXINT, &pid, NULL))
			return error_usage(error, "\"%s\" is not a pid: `pgrep NAME` finds one",
					   *word);
		g_array_append_vals(request->pids, &(pid_t){(pid_t)pid}, 1);
	}
	return request->pids->len || error_usage(error, "-p was given no pid");
}

static gboolean choose_target(RecordRequest *request, Target *target, GError **error)
{
	gboolean has_command = request->command && request->command[0];
	int count = has_command + !!request->pid_lists + !!request->cgroup + !!request->all;

	if (count != 1)
		return error_usage(error, "%s: -- COMMAND..., -p PID, --cgroup PATH or -a",
				   count ? "choose only one thing to profile"
					 : "say what to profile");
	if (request->pid_lists && !parse_pids(request, error))
		return FALSE;
	target->kind = has_command	    ? TARGET_COMMAND
		       : request->pid_lists ? TARGET_PIDS
		       : request->cgroup    ? TARGET_CGROUP
					    : TARGET_HOST;
	target->cgroup = request->cgroup;
	return TRUE;
}

static gboolean parse_duration(const char *text, gint64 *duration, GError **error)
{
	return !text || (duration_parse(text, duration, error) &&
			 (*duration || error_usage(error, "-d %s is no time at all", text)));
}

/* Never the command line, which can hold secrets. */
static char *describe(const RecordRequest *request, const Target *target)
{
	if (target->kind == TARGET_COMMAND)
		return g_filename_display_basename(request->command[0]);
	if (target->kind == TARGET_CGROUP)
		return g_filename_display_name(request->cgroup);
	if (target->kind == TARGET_HOST)
		return g_utf8_make_valid(g_get_host_name(), -1);
	return g_strdup_printf("process %d%s", target->pids[0],
			       target->pid_count > 1 ? " and others" : "");
}

static void say_notice(G_GNUC_UNUSED void *context, const char *message)
{
	if (isatty(STDERR_FILENO))
		summary_clear_progress();
	cli_say("%s", message);
}

static int record(RecordRequest *request, CollectorConfig *config, Session *session)
{
	g_autoptr(GError) error = NULL;
	g_autoptr(Profile) profile = profile_new(outputs_mode(request->outputs));
	int status;

	config->target.pids = (const pid_t *)request->pids->data;
	config->target.pid_count = request->pids->len;
	config->keeps_addresses = outputs_show_labels(request->outputs);
	session_hold_signals();

	g_autoptr(Collector) collector = collector_new(config, profile, &error);
	g_autofree char *title = describe(request, &config->target);

	if (!collector)
		return cli_fail(error);
	if (!session_run(session, collector, profile, &status, &error)) {
		cli_fail(error);
		return status;
	}
	summary_print(profile, collector_stats(collector));
	g_clear_pointer(&collector, collector_free);
	if (!outputs_write(request->outputs, &(Report){.profile = profile, .title = title}, &error))
		return cli_fail(error);
	return status;
}

int cli_record(char **argv)
{
	g_auto(RecordRequest) request = {.outputs = outputs_new(),
					 .pids = g_array_new(FALSE, FALSE, sizeof(pid_t))};
	g_autoptr(GError) error = NULL;
	g_autoptr(Command) command = NULL;
	CollectorConfig config = {.notice = say_notice};
	Session session = {.target = &config.target};

	if (!parse(&request, argv, &error) || !choose_target(&request, &config.target, &error) ||
	    !parse_duration(request.duration, &session.duration, &error) ||
	    !sampling_options_resolve(&request.sampling,
				      config.target.kind == TARGET_COMMAND ? COMMAND_HZ : OTHER_HZ,
				      &config.sampling, &error) ||
	    !outputs_open(request.outputs, &error))
		return cli_fail(error);
	if (config.target.kind == TARGET_COMMAND) {
		command = command_new(request.command, outputs_use_stdout(request.outputs), &error);
		if (!command)
			return cli_fail(error);
		session.command = command;
		g_array_append_vals(request.pids, &(pid_t){command_pid(command)}, 1);
	}
	return record(&request, &config, &session);
}
