/* Points in time as people and logs write them. All numbers are Unix nanoseconds. */
#pragma once

#include <glib.h>

/*
 * Reads RFC 3339, the usual log spellings, Unix time, "now" or "-5m". A time without a zone is in
 * `zone`, or local if that is NULL. One without a year or a date is the latest such time up to
 * `now`. Whatever could mean two instants is a usage error that says how to choose.
 */
gboolean time_parse(const char *text, gint64 now, GTimeZone *zone, gint64 *time, GError **error);

/* RFC 3339 with milliseconds, in `zone`, or local if that is NULL. */
char *time_format(gint64 time, GTimeZone *zone);
