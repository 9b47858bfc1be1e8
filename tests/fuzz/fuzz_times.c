/* Times, durations and sizes. A newline parts the two ends of a range. */
#include "base/clock.h"
#include "base/times.h"
#include "base/units.h"

int LLVMFuzzerTestOneInput(const guint8 *data, size_t size)
{
	g_autofree char *text = g_strndup((const char *)data, size);
	g_auto(GStrv) ends = g_strsplit(text, "\n", 2);
	static GTimeZone *zone;
	gint64 from, to, duration;
	guint64 bytes;

	zone = zone ?: g_time_zone_new_identifier("CET-1CEST,M3.5.0,M10.5.0/3");
	g_log_set_always_fatal(G_LOG_LEVEL_CRITICAL | G_LOG_LEVEL_WARNING);
	if (ends[0] &&
	    time_parse_range(ends[0], ends[1], 1773500400 * SECOND, zone, &from, &to, NULL))
		g_free(time_format(from, zone));
	if (duration_parse(text, &duration, NULL))
		g_free(duration_format(duration));
	if (size_parse(text, &bytes, NULL))
		g_free(size_format(bytes));
	return 0;
}
