/* The text that Linux's `perf script` prints, with or without call graphs. */
#pragma once

#include "profile/profile.h"

gboolean perf_script_is_likely(GBytes *bytes);

/* Gives PROFILE_TIMED if the samples have times. perf's clock stands in for the wall clock. */
Profile *perf_script_read(GBytes *bytes, GError **error);
