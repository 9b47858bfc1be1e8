#include "cli/sampling_options.h"

#include "base/error.h"

#define MAX_HZ 20000

GOptionEntry *sampling_options_entries(SamplingOptions *options)
{
	const GOptionEntry entries[] = {
		{"frequency", 'F', 0, G_OPTION_ARG_STRING, &options->hz, "Samples a second", "HZ"},
		{"event", 'e', 0, G_OPTION_ARG_STRING_ARRAY, &options->events,
		 "What to sample on: cpu-clock (the default), off-cpu, wall, wakeup, alloc, heap, rss, a perf event such as cycles or page-faults, uprobe:FILE:SYMBOL, usdt:FILE:PROVIDER:NAME or tracepoint:NAME; may be repeated",
		 "EVENT"},
		{"count", 'c', 0, G_OPTION_ARG_STRING, &options->period,
		 "Sample once in this many events, in place of -F", "PERIOD"},
		{"read", 0, 0, G_OPTION_ARG_STRING_ARRAY, &options->read,
		 "Counters to record with each sample of a cgroup or the host", "EVENT,..."},
		{"runtimes", 0, 0, G_OPTION_ARG_STRING_ARRAY, &options->runtimes,
		 "The language runtimes to walk: python, java, node, ruby, php, perl, erlang, dotnet, or none (default: all)",
		 "NAME,..."},
		{"show-plumbing", 0, 0, G_OPTION_ARG_NONE, &options->show_plumbing,
		 "Keep the frames of a language runtime's own machinery", NULL},
		G_OPTION_ENTRY_NULL,
	};

	return g_memdup2(entries, sizeof(entries));
}

void sampling_options_clear(SamplingOptions *options)
{
	g_clear_pointer(&options->hz, g_free);
	g_clear_pointer(&options->period, g_free);
	g_clear_pointer(&options->events, g_strfreev);
	g_clear_pointer(&options->read, g_strfreev);
	g_clear_pointer(&options->runtimes, g_strfreev);
}

/* A repeated flag and a list with commas mean the same. */
static char **split_at_commas(char ***list)
{
	if (!*list)
		return NULL;

	g_autofree char *joined = g_strjoinv(",", *list);

	g_strfreev(*list);
	*list = g_strsplit(joined, ",", -1);
	for (char **item = *list; *item; item++)
		g_strstrip(*item);
	return *list;
}

gboolean sampling_options_resolve(SamplingOptions *options, guint default_hz, Sampling *sampling,
				  GError **error)
{
	guint64 hz = default_hz, period = 0;

	if (options->hz && !g_ascii_string_to_unsigned(options->hz, 10, 1, MAX_HZ, &hz, NULL))
		return error_usage(error, "-F %s is out of range: give a whole number from 1 to %d",
				   options->hz, MAX_HZ);
	if (options->period &&
	    !g_ascii_string_to_unsigned(options->period, 10, 1, G_MAXINT64, &period, NULL))
		return error_usage(error, "-c %s is not a count: give 1 or more", options->period);
	if (options->hz && options->period)
		return error_usage(error, "-F and -c both set the rate: give one of them");
	*sampling = (Sampling){
		.events = split_at_commas(&options->events),
		.read = split_at_commas(&options->read),
		.hz = hz,
		.period = period,
		.runtimes = split_at_commas(&options->runtimes),
		.show_plumbing = options->show_plumbing,
	};
	return TRUE;
}
