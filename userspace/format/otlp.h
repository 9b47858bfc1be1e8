/* OTLP profiles, with each sample's timestamp. The same input always gives the same bytes. */
#pragma once

#include "profile/profile.h"

/* In bytes. */
#define TRACE_ID_SIZE 16
#define SPAN_ID_SIZE 8

/*
 * An ExportProfilesServiceRequest for `count` samples of a PROFILE_TIMED profile, from `first` on.
 * `span` is widened to hold them. Labels become attributes, under OpenTelemetry's names where it
 * has one. A sample's pid and tid are written only if it has them as the labels "pid" and "tid".
 * Of its attributes, the trace and span ids are written, as its link. A gauge must have just one
 * snapshot, which becomes a profile with no duration.
 */
GBytes *otlp_encode(const Profile *profile, guint32 first, guint32 count, ProfileSpan span);
