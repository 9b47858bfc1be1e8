/* When much of a profile has no names: which files lack them, and how to get their symbols. */
#pragma once

#include "profile/profile.h"

void unnamed_advise(const Profile *profile);
