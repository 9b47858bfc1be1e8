/* Points in time as people and logs write them. All numbers are Unix nanoseconds. */
#pragma once

#include <glib.h>

#define TIME_MAX_BYTES 100

/*
 * Reads RFC 3339, the usual log spellings, Unix time, "now" or "-5m". A time without a zone is in
 * `zone`, or local if that is NULL. One without a year or a date is the latest such time up to
 * `now`. Whatever could mean two instants is a usage error that says how to choose.
 */
gboolean time_parse(const char *text, gint64 now, GTimeZone *zone, gint64 *time, GError **error);

/*
 * The same, but what can mean two instants, such as 03/04/2026 or the hour that comes twice in
 * autumn, gives both, the likelier first. Anything else gives its instant twice.
 */
gboolean time_parse_either(const char *text, gint64 now, GTimeZone *zone, gint64 times[2],
			   GError **error);

/*
 * Reads both ends of a range, either of which may be NULL and then gives 0. An end without a year
 * or a date is the first such time after the start. An empty range is a usage error.
 */
gboolean time_parse_range(const char *from_text, const char *to_text, gint64 now, GTimeZone *zone,
			  gint64 *from, gint64 *to, GError **error);

/* RFC 3339 with milliseconds, in `zone`, or local if that is NULL. */
char *time_format(gint64 time, GTimeZone *zone);
