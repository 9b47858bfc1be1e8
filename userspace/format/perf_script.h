/* The text that Linux's `perf script` prints, with or without call graphs. */
#pragma once

#include "format/input.h"
#include "profile/profile.h"

/* By the start of a file. */
gboolean perf_script_is_likely(const char *text);

/* Gives PROFILE_TIMED if the samples have times. perf's clock stands in for the wall clock. */
Profile *perf_script_read(Input *input, GError **error);
