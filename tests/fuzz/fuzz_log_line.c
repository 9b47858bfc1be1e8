/* Pasted lines of logs. */
#include "base/clock.h"
#include "base/log_line.h"

int LLVMFuzzerTestOneInput(const guint8 *data, size_t size)
{
	g_autofree char *text = g_strndup((const char *)data, size);
	static GTimeZone *zone;

	zone = zone ?: g_time_zone_new_identifier("CET-1CEST,M3.5.0,M10.5.0/3");
	g_log_set_always_fatal(G_LOG_LEVEL_CRITICAL | G_LOG_LEVEL_WARNING);

	g_autoptr(LogLine) line = log_line_read(text, 1773500400 * SECOND, zone, NULL);

	for (guint i = 0; line && i < line->readings->len; i++) {
		const LogReading *reading = log_line_reading(line, i);

		g_assert(0 < reading->from && reading->from < reading->to);
		g_assert(g_utf8_validate(reading->text, -1, NULL));
	}
	return 0;
}
