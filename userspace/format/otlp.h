/* OTLP profiles, with each sample's timestamp. The same input always gives the same bytes. */
#pragma once

#include "profile/profile.h"

/*
 * An ExportProfilesServiceRequest for `count` samples of a PROFILE_TIMED profile, from `first` on.
 * `span` is widened to hold them. Labels become attributes, under OpenTelemetry's names where it
 * has one. A sample's pid and tid are written only if it has them as the labels "pid" and "tid".
 */
GBytes *otlp_encode(const Profile *profile, guint32 first, guint32 count, ProfileSpan span);
