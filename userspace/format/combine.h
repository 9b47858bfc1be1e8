/* Adding up profiles that were read from different files. */
#pragma once

#include "profile/profile.h"

/*
 * Adds `more` to `*sum`, which may be replaced. Lengths add up. With `keeps_times`, if both have
 * times, so has the result, and its span reaches from the first start to the last end.
 */
gboolean profile_combine(Profile **sum, const Profile *more, gboolean keeps_times, GError **error);
