/* For "did you mean". */
#pragma once

#include <glib.h>

/* How many bytes must be added, removed or replaced. Only the first 64 of `typed` count. */
guint spelling_distance(const char *typed, const char *known);
