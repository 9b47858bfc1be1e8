#include "serve/log_route.h"

#include <jansson.h>
#include <string.h>

#include "base/clock.h"
#include "base/log_line.h"
#include "serve/parameters.h"

static json_t *reading_json(const LogReading *reading)
{
	return json_pack("{s:I, s:f, s:I, s:I, s:s}", "time_ms",
			 (json_int_t)(reading->time / MILLISECOND), "length_ms",
			 (double)reading->length / MILLISECOND, "from_ms",
			 (json_int_t)(reading->from / MILLISECOND), "to_ms",
			 (json_int_t)(reading->to - 1) / MILLISECOND + 1, "text", reading->text);
}

void log_route_serve(Exchange *exchange, gint64 now)
{
	const char *given = exchange_parameter(exchange, "line") ?: "";
	g_autoptr(GError) error = NULL;
	g_autoptr(GTimeZone) zone = NULL;
	g_autoptr(LogLine) line = parameter_zone(exchange, &zone, &error)
					  ? log_line_read(given, now, zone, &error)
					  : NULL;

	if (!line) {
		exchange_fail(exchange, error);
		return;
	}

	json_t *readings = json_array();

	for (guint i = 0; i < line->readings->len; i++)
		json_array_append_new(readings, reading_json(log_line_reading(line, i)));

	json_auto_t *answer =
		json_pack("{s:o, s:s?}", "readings", readings, "trace_id", line->trace_id);
	char *text = json_dumps(answer, JSON_COMPACT);
	g_autoptr(GBytes) body = g_bytes_new_with_free_func(text, strlen(text), free, text);

	exchange_reply(exchange, 200, HTTP_JSON, body);
}
