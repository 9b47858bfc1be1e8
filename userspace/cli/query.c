/* smolder query: a profile of any stretch of the agent's history. */
#include "base/clock.h"
#include "base/error.h"
#include "base/times.h"
#include "base/units.h"
#include "cli/cli.h"
#include "cli/log_flag.h"
#include "cli/options.h"
#include "cli/outputs.h"
#include "cli/query_agents.h"
#include "cli/selection_options.h"
#include "format/html.h"
#include "query/answer.h"
#include "store/store.h"

/* A sample can reach the agent this late, and then lands in the next window. */
#define LATENESS (500 * MILLISECOND)
#define MAX_WAIT (15 * SECOND)
#define POLL_INTERVAL (250 * MILLISECOND)
#define EXIT_PARTIAL 4

typedef struct {
	char *directory, *log, *token_file;
	char **agents;
	SelectionOptions selection;
	gboolean no_wait;
} Flags;

static void flags_clear(Flags *flags)
{
	g_free(flags->directory);
	g_free(flags->log);
	g_free(flags->token_file);
	g_strfreev(flags->agents);
	selection_options_clear(&flags->selection);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Flags, flags_clear)

static gboolean parse_flags(char **argv, Flags *flags, Outputs *outputs, GError **error)
{
	g_autofree GOptionEntry *selection = selection_options_entries(&flags->selection);
	/* FILENAME takes the bytes as they are, whatever the locale. */
	const GOptionEntry entries[] = {
		{"data-dir", 0, 0, G_OPTION_ARG_FILENAME, &flags->directory,
		 "The agent's store (default " STORE_DEFAULT_DIRECTORY ")", "DIR"},
		{"agent", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &flags->agents,
		 "Ask this running agent; may be repeated. Settings follow the URL, as in ,ca-file=FILE",
		 "URL"},
		{"token-file", 0, 0, G_OPTION_ARG_FILENAME, &flags->token_file,
		 "The token for each --agent that has no credentials of its own", "FILE"},
		{"log", 0, 0, G_OPTION_ARG_FILENAME, &flags->log,
		 "Take the range from a line of a log, or the request from a trace id", "LINE"},
		{"no-wait", 0, 0, G_OPTION_ARG_NONE, &flags->no_wait,
		 "Do not wait for a running agent to save its last few seconds", NULL},
		G_OPTION_ENTRY_NULL,
	};
	Options options = {
		.synopsis = "",
		.summary =
			"Write a profile of any stretch of the history that the agent has stored.",
		.examples =
			"A TIME is RFC 3339, a timestamp from a log, Unix time, or relative.\n\n"
			"Examples:\n"
			"  smolder query --from -5m\n"
			"  smolder query --from 14:03:07.2 --to 14:03:08.1 -o slow.html\n"
			"  smolder query --from -1h --match 'service=~api.*' -o api.pb.gz\n"
			"  smolder query --agent=http://web-{1..9}:7717 --token-file token --focus json --by host -o hosts.txt",
		.entries = {entries, selection, outputs_entries(outputs)},
	};

	if (!options_parse(&options, argv, error) ||
	    !log_flag_apply(flags->log, &flags->selection.from, &flags->selection.to,
			    &flags->selection.match, error) ||
	    !selection_options_resolve(&flags->selection, error))
		return FALSE;
	if (flags->agents && flags->directory)
		return error_usage(error, "give --agent or --data-dir, not both");
	if (flags->token_file && !flags->agents)
		return error_usage(error, "--token-file is for --agent; a store needs no token");
	if (!flags->directory)
		flags->directory = g_strdup(STORE_DEFAULT_DIRECTORY);
	return TRUE;
}

static gboolean is_unsaved(const StoreExtent *extent, gint64 time)
{
	return extent->has_writer && extent->newest_end < time;
}

/* Waits for the agent to save all up to `time`, for as long as that should take. */
static gboolean await_agent(StoreReader *reader, gint64 time, StoreExtent *extent, GError **error)
{
	if (is_unsaved(extent, time + LATENESS))
		cli_say("waiting up to 10s for the agent to save its open window (--no-wait skips this)");
	for (gint64 waited = 0; is_unsaved(extent, time + LATENESS) && waited < MAX_WAIT;
	     waited += POLL_INTERVAL) {
		g_usleep(POLL_INTERVAL / MICROSECOND);
		if (!store_extent(reader, extent, error))
			return FALSE;
	}
	return TRUE;
}

static gboolean explain_nothing(const char *directory, const StoreExtent *extent, GError **error)
{
	g_autofree char *start = time_format(extent->start, NULL),
			*end = time_format(extent->end, NULL);

	if (extent->last)
		return error_failed(error,
				    "the store has nothing in that range; it runs from %s to %s",
				    start, end);
	return error_failed(error, "%s holds no history%s", directory,
			    extent->has_writer ? " yet; the agent saves every 10s"
					       : "; start `smolder agent`, or give its --data-dir");
}

static void say_coverage(const HistoryCoverage *found)
{
	g_autofree char *start = time_format(found->span.from, NULL),
			*end = time_format(found->span.to, NULL);
	g_autofree char *length = duration_format(found->span.to - found->span.from);

	cli_say("%" G_GUINT64_FORMAT " samples from %s to %s (%s)", found->samples, start, end,
		length);
}

static gboolean read_history(const Flags *flags, StoreQuery *query, gint64 now, Profile *profile,
			     GError **error)
{
	g_auto(History) history = {.reader = store_reader_new(flags->directory), .now = now};
	StoreReader *reader = history.reader;
	Selection *range = &query->selection;
	gint64 wanted = range->to ? MIN(range->to, now) : now;
	StoreExtent extent;
	g_auto(HistoryCoverage) found = {0};

	if (!store_extent(reader, &extent, error))
		return FALSE;
	if (!flags->no_wait && (flags->selection.from || flags->selection.to || !extent.last) &&
	    range->from < now && is_unsaved(&extent, wanted + LATENESS)) {
		/* "--from -5s" means five seconds, however long the wait is. */
		range->to = flags->selection.from && !flags->selection.to ? now : range->to;
		if (!await_agent(reader, wanted, &extent, error))
			return FALSE;
	}
	if (!history_answer(&history, *query, profile, &found, error))
		return FALSE;
	if (extent.damaged_files)
		cli_say("%u damaged file(s) are set aside as %s/*.damaged, and their samples left out",
			extent.damaged_files, flags->directory);
	for (const char *const *comment = profile_comments(profile); comment && *comment; comment++)
		cli_say("%s", *comment);
	if (is_unsaved(&extent, wanted) && extent.last) {
		g_autofree char *end = time_format(extent.newest_end, NULL);

		cli_say("the agent has not yet saved what came after %s", end);
	}
	if (!found.recorded)
		return explain_nothing(flags->directory, &extent, error);
	say_coverage(&found);
	return TRUE;
}

static gboolean run(char **argv, guint *failed_agents, GError **error)
{
	g_auto(Flags) flags = {0};
	g_autoptr(Outputs) outputs = outputs_new();
	gint64 now = g_get_real_time() * MICROSECOND;
	StoreQuery query = {0};

	if (!parse_flags(argv, &flags, outputs, error) ||
	    !time_parse_range(flags.selection.from, flags.selection.to, now, NULL,
			      &query.selection.from, &query.selection.to, error) ||
	    !outputs_open(outputs, error))
		return FALSE;
	query.selection.matchers = flags.selection.matchers;
	query.selection.keep = stack_filter_label(flags.selection.filter);

	ProfileMode mode = outputs_mode(outputs);

	if (mode == PROFILE_TIMED_WHILE_FEW &&
	    (flags.agents ||
	     (query.selection.to ?: now) - query.selection.from > HTML_MAX_TIMED_RANGE))
		mode = PROFILE_TOTALS;
	/* Totals that no output tells apart would cost most of a long query's time. */
	if (mode == PROFILE_TOTALS && !outputs_show_labels(outputs))
		query.selection.drop = MERGE_DROP_DETAIL;
	if (outputs_are_pictures(outputs) && !flags.selection.stacks.focus &&
	    !flags.selection.stacks.ignore)
		query.max_stacks = PICTURE_MAX_STACKS;

	g_autoptr(Profile) profile = profile_new(mode);
	AgentsQuery remote = {flags.agents, flags.token_file, &flags.selection, query.selection};

	return (flags.agents ? query_agents(&remote, profile, failed_agents, error)
			     : read_history(&flags, &query, now, profile, error)) &&
	       stack_filter_apply(flags.selection.filter, &profile, error) &&
	       outputs_write(
		       outputs,
		       &(Report){.profile = profile, .by = stack_filter_by(flags.selection.filter)},
		       error);
}

int cli_query(char **argv)
{
	g_autoptr(GError) error = NULL;
	guint failed_agents = 0;

	if (!run(argv, &failed_agents, &error))
		return cli_fail(error);
	return failed_agents ? EXIT_PARTIAL : 0;
}
