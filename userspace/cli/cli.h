/* The verbs, and what they share. A verb is its own argv[0], and returns an exit status. */
#pragma once

#include <glib.h>

int cli_record(char **argv);
int cli_top(char **argv);
int cli_view(char **argv);
int cli_agent(char **argv);
int cli_query(char **argv);
int cli_doctor(char **argv);

/* Prints "smolder: " and a line to standard error. */
void cli_say(const char *format, ...) G_GNUC_PRINTF(1, 2);

/* Prints the error and returns the exit status for it. */
int cli_fail(const GError *error);
