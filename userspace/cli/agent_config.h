/* The agent's INI file, whose keys are its long flags. */
#pragma once

#include "cli/options.h"

/* Judges one word, such as "--listen=:7717", by itself. */
typedef gboolean (*ConfigCheck)(char *word, GError **error);

/*
 * The text's settings as a new list of command-line words. An error starts with `name` and the
 * line. GKeyFile would not do: it knows no line numbers and no repeated keys.
 */
GStrv config_parse(const Options *options, const char *name, const char *text, ConfigCheck check,
		   GError **error);
GStrv config_read(const Options *options, const char *path, ConfigCheck check, GError **error);
