#include "base/log_line.h"

#include <string.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/log_words.h"
#include "base/times.h"
#include "base/units.h"

#define MAX_STAMPS 16

#define MONTH "(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}"
#define DATE \
	"(?:\\d{4}[-/.]\\d\\d?[-/.]\\d\\d?" \
	"|\\d\\d?[-/ ]" MONTH "(?:[-/ ]\\d{4})?" \
	"|" MONTH " {1,2}\\d\\d?(?:,? \\d{4})?" \
	"|\\d\\d?[-/.]\\d\\d?[-/.]\\d{4}" \
	"|[IWEF]\\d{4})(?:[T:_]|,? {1,2}(?:- )?)"
/* Any other word after a time, such as GET, is the start of the message. */
#define ZONE_NAME \
	"UTC|GMT|[ECMP][SD]T|AK[SD]T|[AN][SD]T|HST|[WCEM]ES?T|BST|I[SD]T|MSK|[JK]ST|HKT|PKT|SGT|" \
	"A[ECW][SD]T|NZ[SD]T|SAST|[WCE]AT|WIB"
#define CLOCK \
	"\\d\\d?:\\d\\d:\\d\\d(?<fraction>[.,]\\d{1,9}|:\\d{3})?(?: ?[AP]M\\b)?" \
	"(?:Z| ?(?:UTC|GMT)?[-+][01]\\d(?::?[0-5]\\d)?(?![\\w.:]| m?s\\b)| (?:" ZONE_NAME ")\\b)?"
#define STAMP \
	"(?<![\\w.])(?:(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun) " DATE CLOCK " 20\\d\\d\\b" \
	"|(?:" DATE "|(?<![\\da-f]:))" CLOCK "(?!\\d|:[\\da-f]{2})" \
	"|(?<unix>1\\d{9}(?:\\d{3}){0,3})(?<fraction>\\.\\d{1,9})?(?![\\w-]))"

/* How well a timestamp's place in the line says "this is when the line was written". */
typedef enum {
	STAMP_OF_NOTHING, /* "order=1234567890" */
	STAMP_OF_OTHER,	  /* "expires=2026-03-14T15:00:00Z" */
	STAMP_OF_START,	  /* "start_time=...": the request's, but at its other end */
	STAMP_OF_LINE,
} StampRole;

typedef struct {
	char words[TIME_MAX_BYTES + 1];
	StampRole role;
	gboolean to_the_second;
	gint64 times[2]; /* the same, unless it can be read in two ways */
} LogStamp;

static char *replace(const char *text, const char *pattern, const char *with)
{
	g_autoptr(GRegex) regex = g_regex_new(pattern, G_REGEX_RAW, 0, NULL);

	return g_regex_replace_literal(regex, text, -1, 0, with, 0, NULL);
}

/* Without a terminal's colours, and with plain spaces. */
static char *tidy_line(const char *line)
{
	g_autofree char *valid = g_utf8_make_valid(line, -1);
	g_autofree char *plain = replace(valid, "\x1b\\[[\\d;]{0,20}m|\xef\xbb\xbf", "");

	return g_strstrip(replace(plain, "[\x01-\x1f\x7f]|\xc2\xa0|\xe2\x80\xaf", " "));
}

static char *find_trace_id(const char *line)
{
	g_autoptr(GRegex) regex = g_regex_new(
		"(?|^\"?([0-9a-f]{32})\"?$|\\b[0-9a-f]{2}-([0-9a-f]{32})-[0-9a-f]{16}-[0-9a-f]{2}\\b|"
		"trace[-_. ]?id[ =:\"'\\\\]{1,6}([0-9a-f]{32})\\b)",
		G_REGEX_RAW | G_REGEX_CASELESS, 0, NULL);
	g_autoptr(GMatchInfo) match = NULL;
	g_autofree char *id =
		g_regex_match(regex, line, 0, &match) ? g_match_info_fetch(match, 1) : NULL;

	/* Loggers write zeroes outside a trace. */
	return id && id[strspn(id, "0")] ? g_ascii_strdown(id, -1) : NULL;
}

static gboolean has_group(const GMatchInfo *match, const char *name)
{
	g_autofree char *text = g_match_info_fetch_named(match, name);

	return text && *text;
}

static StampRole role_of(const char *line, const char *at, gboolean is_number)
{
	const char *start;
	g_autofree char *key = log_key_before(line, at, &start);
	gboolean is_field = *key && strcspn(start, "=:") < (gsize)(at - start);

	if (g_regex_match_simple("^_*(t|ts|time|timestamp|date|datetime|asctime|msec|"
				 "realtime_timestamp|time_.*|end(_time|ed_at)?)$",
				 key, 0, 0))
		return STAMP_OF_LINE;
	/* Rails: Started GET "/cart" for 127.0.0.1 at ... */
	if (g_regex_match_simple("^(start|begin)(_?time|ed|ed_at|_utc)?$", key, 0, 0) ||
	    (g_str_equal(key, "at") && g_strstr_len(line, at - line, "Started ")))
		return STAMP_OF_START;
	if (is_number)
		return at - line <= 1 ? STAMP_OF_LINE : STAMP_OF_NOTHING;
	return is_field ? STAMP_OF_OTHER : STAMP_OF_LINE;
}

/* A journal stamps a line to the second, and the program's own stamp of that moment is finer. */
static gboolean refines(const LogStamp *stamp, const LogStamp *best)
{
	return best->to_the_second && !stamp->to_the_second &&
	       ABS(stamp->times[0] - best->times[0]) < 2 * SECOND;
}

/* Finds the line's own timestamp, and blanks each one so that its digits are not read again. */
static gboolean take_stamp(char *line, gint64 now, GTimeZone *zone, LogStamp *best, GError **error)
{
	g_autoptr(GRegex) regex = g_regex_new(STAMP, G_REGEX_RAW | G_REGEX_DUPNAMES, 0, NULL);
	g_autofree char *whole = g_strdup(line);
	g_autoptr(GMatchInfo) match = NULL;
	g_autoptr(GError) problem = NULL;
	int start, end;

	g_regex_match(regex, whole, 0, &match);
	for (guint seen = 0; seen < MAX_STAMPS && g_match_info_matches(match);
	     seen++, g_match_info_next(match, NULL)) {
		g_autofree char *digits = g_match_info_fetch_named(match, "unix");
		g_autoptr(GError) cause = NULL;
		LogStamp stamp = {0};

		g_match_info_fetch_pos(match, 0, &start, &end);
		stamp.role = role_of(whole, whole + start, digits && *digits);
		if (stamp.role == STAMP_OF_NOTHING)
			continue;
		stamp.to_the_second = !has_group(match, "fraction") && strlen(digits ?: "") <= 10;
		g_strlcpy(stamp.words, whole + start, MIN(sizeof(stamp.words), end - start + 1UL));
		memset(line + start, ' ', end - start);
		time_parse_either(stamp.words, now, zone, stamp.times, &cause);
		if (stamp.role > best->role) {
			*best = stamp;
			g_clear_error(&problem);
			problem = g_steal_pointer(&cause);
		} else if (!cause && !problem && refines(&stamp, best)) {
			stamp.role = best->role;
			*best = stamp;
		}
	}
	if (!problem)
		return TRUE;
	g_propagate_error(error, g_steal_pointer(&problem));
	return FALSE;
}

static void add_reading(GArray *readings, const LogStamp *stamp, gint64 time,
			const LogLength *length, GTimeZone *zone)
{
	g_autofree char *when = time_format(time, zone);
	GString *text = g_string_new(NULL);
	gint64 middle = CLAMP(time, SECOND, G_MAXINT64 - SECOND);
	LogReading reading = {time, 0, middle - SECOND / 2, middle + SECOND / 2, NULL};
	gboolean starts = stamp->role == STAMP_OF_START;
	/* Clocks are cut off, not rounded: the moment lies anywhere in that second. */
	gint64 slack = stamp->to_the_second ? SECOND : 0;

	g_string_printf(text, "\"%s\" is %s", stamp->words, when);
	if (length && length->length < time && length->length < G_MAXINT64 - SECOND - time) {
		g_autofree char *took = duration_format(length->length);

		reading.length = length->length;
		reading.from = starts ? time : time - reading.length;
		reading.to = reading.from + reading.length + slack;
		g_string_append_printf(text, ", and \"%s\" is the %s %s it%s", length->words, took,
				       starts ? "after" : "before",
				       slack ? "; a second is added, as the time has no fraction"
					     : "");
	}
	reading.text = g_string_free(text, FALSE);
	g_array_append_val(readings, reading);
}

static void clear_reading(void *reading)
{
	g_free(((LogReading *)reading)->text);
}

static void add_readings(GArray *readings, const LogStamp *stamp, const char *rest, GTimeZone *zone)
{
	g_autoptr(GArray) lengths = log_lengths(rest);

	for (int way = 0; way <= (stamp->times[0] != stamp->times[1]); way++)
		for (guint i = 0; i < MAX(lengths->len, 1); i++)
			add_reading(readings, stamp, stamp->times[way],
				    lengths->len ? &g_array_index(lengths, LogLength, i) : NULL,
				    zone);
}

LogLine *log_line_read(const char *given, gint64 now, GTimeZone *zone, GError **error)
{
	if (strlen(given) > LOG_LINE_MAX_BYTES) {
		(void)error_usage(error, "a log line may have at most %d bytes",
				  LOG_LINE_MAX_BYTES);
		return NULL;
	}

	g_autofree char *text = tidy_line(given);
	g_autoptr(LogLine) line = g_new0(LogLine, 1);
	LogStamp stamp = {0};

	line->readings = g_array_new(FALSE, FALSE, sizeof(LogReading));
	g_array_set_clear_func(line->readings, clear_reading);
	line->trace_id = find_trace_id(text);
	if (!line->trace_id && time_parse_either(text, now, zone, stamp.times, NULL)) {
		g_strlcpy(stamp.words, text, sizeof(stamp.words));
		stamp.role = STAMP_OF_LINE;
		*text = '\0';
	} else if (!take_stamp(text, now, zone, &stamp, error)) {
		return NULL;
	}
	if (stamp.role != STAMP_OF_NOTHING) {
		add_readings(line->readings, &stamp, text, zone);
	} else if (!line->trace_id) {
		g_autofree char *start =
			g_utf8_substring(text, 0, MIN(g_utf8_strlen(text, -1), 80));

		(void)error_usage(error,
				  "\"%s\" holds no time and no trace id: a time looks like "
				  "2026-03-14T14:03:07.2Z, 14:03:07.2 or -5m",
				  start);
		return NULL;
	}
	return g_steal_pointer(&line);
}

void log_line_free(LogLine *line)
{
	if (!line)
		return;
	g_array_unref(line->readings);
	g_free(line->trace_id);
	g_free(line);
}
