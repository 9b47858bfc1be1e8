#include "cli/cli.h"

#include <stdio.h>

#include "base/error.h"
#include "format/escape.h"

void cli_say(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	g_autofree char *message = g_strdup_vprintf(format, arguments);
	va_end(arguments);

	/* Workloads choose their names, and must not get to drive the terminal with them. */
	g_autofree char *valid = g_utf8_make_valid(message, -1);
	g_autoptr(GString) safe = g_string_new("smolder: ");

	for (char *rest = valid, *line; (line = strsep(&rest, "\n"));) {
		escape_plain(safe, line);
		g_string_append_c(safe, '\n');
	}
	fputs(safe->str, stderr);
}

int cli_fail(const GError *error)
{
	cli_say("%s", error->message);
	if (error->domain == SMOLDER_ERROR)
		return error->code;
	return error->domain == G_OPTION_ERROR ? ERROR_USAGE : ERROR_FAILED;
}
