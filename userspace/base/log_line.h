/*
 * What a pasted line of a log says about a request: when it ran, and its trace id. The agent's page
 * and `smolder query --log` both read lines here. All numbers are nanoseconds.
 */
#pragma once

#include <glib.h>

#define LOG_LINE_MAX_BYTES 16384

/* One thing that a line can mean. */
typedef struct {
	gint64 time;	 /* the line's timestamp, since 1970 */
	gint64 length;	 /* how long the line says that something took, or 0 */
	gint64 from, to; /* when that ran; without a length, the second around `time` */
	char *text;	 /* says which words were read, and as what */
} LogReading;

typedef struct {
	GArray *readings; /* the likeliest first; empty only if there is a trace id */
	char *trace_id;	  /* 32 hex digits in lower case, or NULL */
} LogLine;

/*
 * Also takes a time by itself, as time_parse() does, a trace id and a traceparent. A line that has
 * none of these is a usage error. `zone` may be NULL for the local one.
 */
LogLine *log_line_read(const char *given, gint64 now, GTimeZone *zone, GError **error);
void log_line_free(LogLine *line);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(LogLine, log_line_free)

static inline const LogReading *log_line_reading(const LogLine *line, guint index)
{
	return &g_array_index(line->readings, LogReading, index);
}
