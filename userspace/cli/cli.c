#include "cli/cli.h"

#include <stdio.h>

#include "base/error.h"

void cli_say(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	g_autofree char *message = g_strdup_vprintf(format, arguments);
	va_end(arguments);

	/* Workloads choose their names, and must not get to drive the terminal with them. */
	for (char *at = message; *at; at++)
		if (g_ascii_iscntrl(*at) && *at != '\n')
			*at = '?';
	fprintf(stderr, "smolder: %s\n", message);
}

int cli_fail(const GError *error)
{
	cli_say("%s", error->message);
	if (error->domain == SMOLDER_ERROR)
		return error->code;
	return error->domain == G_OPTION_ERROR ? ERROR_USAGE : ERROR_FAILED;
}
