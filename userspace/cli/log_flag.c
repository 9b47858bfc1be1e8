#include "cli/log_flag.h"

#include "base/clock.h"
#include "base/error.h"
#include "base/log_line.h"
#include "base/times.h"
#include "cli/cli.h"
#include "profile/profile.h"

static char *exact_time(gint64 time)
{
	return g_strdup_printf("@%" G_GINT64_FORMAT ".%09d", time / SECOND, (int)(time % SECOND));
}

static gboolean refuse_to_choose(const LogLine *line, GError **error)
{
	g_autoptr(GString) text = g_string_new("the line can mean more than one thing; choose:");

	for (guint i = 0; i < line->readings->len; i++) {
		const LogReading *reading = log_line_reading(line, i);
		g_autofree char *from = time_format(reading->from, NULL);
		g_autofree char *to = time_format(reading->to + MILLISECOND - 1, NULL);

		g_string_append_printf(text, "\n--from %s --to %s if %s", from, to, reading->text);
	}
	return error_usage(error, "%s", text->str);
}

gboolean log_flag_apply(const char *text, char **from, char **to, char ***matchers, GError **error)
{
	if (!text)
		return TRUE;

	g_autoptr(LogLine) line = log_line_read(text, g_get_real_time() * MICROSECOND, NULL, error);

	if (!line)
		return FALSE;
	if (line->readings->len && (*from || *to))
		return error_usage(error, "--log gives the range, so leave out --from and --to");
	if (line->readings->len > 1)
		return refuse_to_choose(line, error);
	if (line->readings->len) {
		cli_say("%s", log_line_reading(line, 0)->text);
		*from = exact_time(log_line_reading(line, 0)->from);
		*to = exact_time(log_line_reading(line, 0)->to);
	}
	/* Most programs that log a trace id do not tell a profiler of it. */
	if (line->trace_id && line->readings->len) {
		cli_say("for that request alone, add --match " LABEL_TRACE_ID "=%s",
			line->trace_id);
	} else if (line->trace_id) {
		guint count = *matchers ? g_strv_length(*matchers) : 0;

		*matchers = g_renew(char *, *matchers, count + 2);
		(*matchers)[count] = g_strconcat(LABEL_TRACE_ID "=", line->trace_id, NULL);
		(*matchers)[count + 1] = NULL;
	}
	return TRUE;
}
