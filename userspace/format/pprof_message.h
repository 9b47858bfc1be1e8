/* From a decoded pprof message to a profile. */
#pragma once

#include "pprof.pb-c.h"
#include "profile/profile.h"

Profile *pprof_message_read(const Pprof__Profile *file, GError **error);
