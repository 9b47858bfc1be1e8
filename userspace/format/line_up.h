/*
 * Makes two profiles call the same things by the same names, although their binaries, folders or
 * processes are named differently and their functions have moved to other lines.
 */
#pragma once

#include "profile/profile.h"

/* Replaces both. What is matched takes its name from `*profile`. */
void profiles_line_up(Profile **profile, Profile **base);
