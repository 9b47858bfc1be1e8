#pragma once

#include "profile/profile.h"

/* Writes a profile in each format, alone and as a diff, and checks that its pprof reads back. */
void write_every_format(const Profile *profile);
