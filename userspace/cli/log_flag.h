/* `--log LINE`, which stands for the --from, --to and --match that the line implies. */
#pragma once

#include <glib.h>

/*
 * Sets `from` and `to`, adds to `matchers` (which may point to NULL), and says what was understood.
 * A line that can mean two things is a usage error that gives the flags for each. `text` may be
 * NULL.
 */
gboolean log_flag_apply(const char *text, char **from, char **to, char ***matchers, GError **error);
