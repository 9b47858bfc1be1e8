#include "cli/summary.h"

#include <stdio.h>

#include "base/units.h"
#include "cli/cli.h"
#include "cli/unnamed.h"
#include "format/escape.h"
#include "format/hottest.h"
#include "format/measure.h"

#define HOTTEST_SHOWN 10
#define NAME_COLUMNS 80
#define ERASE_LINE "\r\033[K"

static double percent(double part, double whole)
{
	return whole > 0 ? 100 * part / whole : 0;
}

/* Rounded down, so that 100% means all. */
static double share(guint64 part, guint64 whole)
{
	guint64 permille = whole ? part * 1000 / whole : 0;

	return (double)permille / 10;
}

void summary_show_progress(const CollectorStats *stats, gint64 elapsed, gboolean is_stopped)
{
	if (is_stopped)
		fprintf(stderr,
			ERASE_LINE "smolder: %" G_GUINT64_FORMAT
				   " samples await debug information; Ctrl-C goes without\r",
			stats->waiting);
	else
		fprintf(stderr,
			ERASE_LINE "smolder: %.1f s, %" G_GUINT64_FORMAT " samples; Ctrl-C ends\r",
			(double)elapsed / SECOND, stats->taken);
}

void summary_clear_progress(void)
{
	fputs(ERASE_LINE, stderr);
}

static char *printable(const char *name)
{
	g_autofree char *start =
		g_utf8_substring(name, 0, MIN(g_utf8_strlen(name, -1), NAME_COLUMNS));
	GString *text = g_string_new("");

	escape_plain(text, start);
	return g_string_free(g_string_append(text, name[strlen(start)] ? "..." : ""), FALSE);
}

static void print_hottest(const Report *report, guint32 event)
{
	const Profile *profile = report->profile;
	gboolean is_by_line = !g_strcmp0(report->by, REPORT_BY_LINE);
	gint64 sum;
	g_autoptr(GArray) functions =
		(is_by_line ? hottest_lines : hottest_functions)(profile, event, &sum);

	if (!functions->len)
		return;
	fprintf(stderr, "\n    self   total  %s (%s)\n", is_by_line ? "line" : "function",
		profile_event(profile, event)->name);
	for (guint i = 0; i < MIN(functions->len, HOTTEST_SHOWN); i++) {
		const HotFunction *function = &g_array_index(functions, HotFunction, i);
		g_autofree char *name = printable(function->name),
				*where = printable(function->where);

		if (function->self)
			fprintf(stderr, "  %5.1f%%  %5.1f%%  %s%s%s%s\n",
				percent((double)function->self, (double)sum),
				percent((double)function->total, (double)sum), name,
				*where ? "  (" : "", where, *where ? ")" : "");
	}
	fputc('\n', stderr);
}

static void print_level(const Profile *profile, guint32 event)
{
	gint64 sum = 0;

	if (!profile_event(profile, event)->is_gauge)
		return;
	g_array_unref(hottest_functions(profile, event, &sum));

	g_autoptr(GString) size = g_string_new("");

	measure_append(size, profile_event(profile, event)->unit, sum);
	cli_say("%s is %s in all", profile_event(profile, event)->name, size->str);
}

static void print_causes(const char *what, Counters counters)
{
	for (guint i = 0; i < counters.length; i++)
		if (counters.values[i])
			cli_say("%s: %" G_GUINT64_FORMAT " %s (%s)", what, counters.values[i],
				counters.info[i].label, counters.info[i].help);
}

void summary_print(const Report *report, const CollectorStats *stats)
{
	const Profile *profile = report->profile;
	g_autofree char *duration = duration_format(profile_span(profile).duration);

	for (guint32 event = 0; event < profile_event_count(profile); event++)
		print_hottest(report, event);
	for (guint32 event = 0; event < profile_event_count(profile); event++)
		if (profile_event(profile, event)->precise)
			cli_say("%s was sampled at precise level %u",
				profile_event(profile, event)->name,
				profile_event(profile, event)->precise);
	for (guint32 event = 0; event < profile_event_count(profile); event++)
		print_level(profile, event);
	if (!stats->taken) {
		cli_say("0 samples in %s", duration);
		print_causes("strain", stats->overload);
		return;
	}

	/* Such as the kernel's threads, and memory that was not seen touched, have no user stack.
	 */
	g_autofree char *whole =
		stats->with_user_stack
			? g_strdup_printf("%.1f%% whole stacks",
					  share(stats->whole, stats->with_user_stack))
			: g_strdup("none with a user stack");

	cli_say("%" G_GUINT64_FORMAT " samples in %s, %s, %" G_GUINT64_FORMAT " lost",
		stats->delivered, duration, whole, stats->taken - stats->delivered - stats->idle);
	if (stats->with_user_stack)
		cli_say("%.1f%% walked in the kernel, %.1f µs of BPF time a sample",
			share(stats->walked_in_kernel, stats->with_user_stack),
			(double)stats->bpf_nanoseconds / MICROSECOND /
				(double)MAX(stats->bpf_samples, 1));
	print_causes("lost", stats->lost);
	print_causes("truncated", stats->truncated);
	print_causes("unnamed", stats->unnamed);
	print_causes("strain", stats->overload);
	unnamed_advise(profile);
	if (stats->problem)
		cli_say("%s", stats->problem);
}
