#include "base/times.h"

#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/units.h"

#define DAY_SECONDS 86400
#define LAST_YEAR 2261 /* that fits in 63 bits of nanoseconds */
#define EXAMPLES "2026-03-14T14:03:07.2Z, \"2026-03-14 14:03:07\", 14:03:07.2, Unix time or -5m"

#define MONTH_NAME \
	"(?<name>jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|" \
	"sep(t|tember)?|oct(ober)?|nov(ember)?|dec(ember)?)"

static const char calendar_pattern[] =
	"^((mon|tue|wed|thu|fri|sat|sun)[a-z]*,? +)?"
	"(("
	"(?<year>\\d{4})[-/.](?<month>\\d\\d?)[-/.](?<day>\\d\\d?)"  /* ISO 8601, Go, nginx */
	"|(?<year>\\d{4})(?<month>\\d\\d)(?<day>\\d\\d)"	     /* ISO 8601, basic */
	"|(?<day>\\d\\d?)[-/ ]" MONTH_NAME "([-/ ](?<year>\\d{4}))?" /* Apache, HTTP, Redis */
	"|" MONTH_NAME " +(?<day>\\d\\d?)(,? +(?<year>\\d{4}))?"     /* syslog, date(1) */
	"|(?<day>\\d\\d?)\\.(?<month>\\d\\d?)\\.(?<year>\\d{4})"     /* dots are day first */
	"|(?<one>\\d\\d?)[-/](?<other>\\d\\d?)[-/](?<year>\\d{4})"   /* in either order */
	"|[iwef](?<month>\\d\\d)(?<day>\\d\\d)"			     /* Kubernetes */
	")($|[t:_]|,? +(- )?))?"
	"(((?<hour>\\d\\d?):(?<minute>\\d\\d)(:(?<second>\\d\\d)([.,:](?<fraction>\\d+))?)?"
	"|(?<=t)(?<hour>\\d\\d)(?<minute>\\d\\d)(?<second>\\d\\d)([.,](?<fraction>\\d+))?)"
	" *(?<half>[ap]m\\b)?"
	" *((utc|gmt)?(?<sign>[-+])(?<hours>\\d\\d?)(:?(?<minutes>[0-5]\\d))?"
	"( [a-z]{3,5}| [-+]\\d+)?|(?<zone>[a-z]{1,5}))?"
	"( +(?<year>\\d{4}))?( m=[-+][\\d.]+)?)?$";

typedef struct {
	const char *text; /* for messages */
	GTimeZone *zone;
	gint64 now;
	gint64 after; /* if not 0, what lacks a date or a year follows this */
	int way;      /* of reading what can mean two instants: 1 or 2; 0 refuses it */
} Context;

/* A calendar time as it was written. A field that was left out is -1. */
typedef struct {
	int year, month, day, hour, minute, second;
	gint64 fraction;
	gboolean has_offset;
	int offset;
	char abbreviation[8];
} Written;

static char *group(const GMatchInfo *match, const char *name)
{
	char *text = g_match_info_fetch_named(match, name);

	if (text && !*text)
		g_clear_pointer(&text, g_free);
	return text;
}

static int number(const GMatchInfo *match, const char *name, int absent)
{
	g_autofree char *text = group(match, name);

	return text ? (int)strtol(text, NULL, 10) : absent;
}

/* The digits after a decimal point, as a part of `scale`. */
static gint64 fraction_of(const char *digits, gint64 scale)
{
	gint64 value = 0;

	for (; digits && *digits && (scale /= 10); digits++)
		value += (*digits - '0') * scale;
	return value;
}

static gboolean read_date(const Context *context, const GMatchInfo *match, Written *written,
			  GError **error)
{
	static const char months[][4] = {"jan", "feb", "mar", "apr", "may", "jun",
					 "jul", "aug", "sep", "oct", "nov", "dec"};
	g_autofree char *name = group(match, "name");
	int one = number(match, "one", -1), other = number(match, "other", -1);

	written->year = number(match, "year", -1);
	written->month = number(match, "month", -1);
	written->day = number(match, "day", -1);
	for (int i = 0; name && i < 12; i++)
		if (g_str_has_prefix(name, months[i]))
			written->month = i + 1;
	if (one < 0)
		return TRUE;
	if (context->way && one <= 12 && other <= 12) {
		written->month = context->way == 1 ? one : other;
		written->day = context->way == 1 ? other : one;
		return TRUE;
	}
	if (one != other && one <= 12 && other <= 12)
		return error_usage(error,
				   "\"%s\" is ambiguous, as the day or the month may come first: "
				   "write %d-%02d-%02d or %d-%02d-%02d",
				   context->text, written->year, one, other, written->year, other,
				   one);
	written->month = MIN(one, other);
	written->day = MAX(one, other);
	return TRUE;
}

static gboolean read_clock(const GMatchInfo *match, Written *written)
{
	g_autofree char *fraction = group(match, "fraction"), *half = group(match, "half");
	g_autofree char *sign = group(match, "sign"), *zone = group(match, "zone");
	int hours = number(match, "hours", 0);

	written->hour = number(match, "hour", 0);
	written->minute = number(match, "minute", 0);
	written->second = number(match, "second", 0);
	written->fraction = fraction_of(fraction, SECOND);
	if (half && written->hour <= 12)
		written->hour = written->hour % 12 + (*half == 'p' ? 12 : 0);
	written->offset = (hours * 60 + number(match, "minutes", 0)) * 60;
	if (sign && *sign == '-')
		written->offset = -written->offset;
	if (sign || (zone && g_strv_contains((const char *[]){"z", "utc", "gmt", NULL}, zone)))
		written->has_offset = TRUE;
	else if (zone)
		g_strlcpy(written->abbreviation, zone, sizeof(written->abbreviation));
	return written->hour < 24 && written->minute < 60 && written->second <= 60 && hours < 24;
}

/* The written time as if it were in UTC, in seconds; or -1 if there is no such day. */
static gint64 face_value(const Written *written)
{
	if (written->year < 1970 || written->year > LAST_YEAR)
		return -1;

	g_autoptr(GDateTime) midnight =
		g_date_time_new_utc(written->year, written->month, written->day, 0, 0, 0);

	if (!midnight)
		return -1;
	return g_date_time_to_unix(midnight) + (written->hour * 60L + written->minute) * 60 +
	       written->second;
}

static int interval_at(GTimeZone *zone, gint64 seconds)
{
	return g_time_zone_find_interval(zone, G_TIME_TYPE_UNIVERSAL, seconds);
}

static int offset_at(GTimeZone *zone, gint64 seconds)
{
	return g_time_zone_get_offset(zone, interval_at(zone, seconds));
}

/* Picks the day or the year that was left out: the last up to now, or the first after `after`. */
static gint64 complete_date(const Context *context, const Written *written)
{
	gint64 anchor = context->after ?: context->now, seconds = anchor / SECOND;
	int step = context->after ? 1 : -1;

	seconds += written->has_offset ? written->offset : offset_at(context->zone, seconds);

	g_autoptr(GDateTime) today = g_date_time_new_from_unix_utc(seconds);

	/* February 29 can be eight years away. */
	for (int i = 0; i <= 8; i++) {
		Written tried = *written;

		if (written->day < 0) {
			g_autoptr(GDateTime) day = g_date_time_add_days(today, i * step);

			g_date_time_get_ymd(day, &tried.year, &tried.month, &tried.day);
		} else {
			tried.year = g_date_time_get_year(today) + i * step;
		}

		gint64 face = face_value(&tried);

		if (face >= 0 && (face - seconds) * step >= 0)
			return face;
	}
	return -1;
}

static gboolean zone_shows(GTimeZone *zone, const Written *written, gint64 face, int offset)
{
	int interval = interval_at(zone, face - offset);

	return g_time_zone_get_offset(zone, interval) == offset &&
	       (!*written->abbreviation ||
		!g_ascii_strcasecmp(written->abbreviation,
				    g_time_zone_get_abbreviation(zone, interval)));
}

static char *offset_format(int offset)
{
	return g_strdup_printf("%c%02d:%02d", offset < 0 ? '-' : '+', abs(offset) / 3600,
			       abs(offset) / 60 % 60);
}

/* Sets the offset with which the local clock showed this time, if there is exactly one. */
static gboolean find_offset(const Context *context, Written *written, gint64 face, GError **error)
{
	int early = offset_at(context->zone, face - DAY_SECONDS);
	int late = offset_at(context->zone, face + DAY_SECONDS);
	gboolean is_early = zone_shows(context->zone, written, face, early);
	gboolean is_late = late != early && zone_shows(context->zone, written, face, late);

	if (is_early != is_late) {
		written->offset = is_early ? early : late;
		return TRUE;
	}
	if (is_early && context->way) {
		written->offset = context->way == 1 ? early : late;
		return TRUE;
	}
	if (*written->abbreviation && !is_early)
		return error_usage(error,
				   "\"%s\" names a zone that is not this host's at that time, and "
				   "such names are ambiguous: give the offset, like +02:00",
				   context->text);

	g_autofree char *first = offset_format(early), *second = offset_format(late);

	return error_usage(error, "\"%s\" %s for daylight saving: add the offset, %s or %s",
			   context->text,
			   is_early ? "is ambiguous, as it came twice when the clocks went back"
				    : "was skipped when the clocks went forward",
			   first, second);
}

static gboolean parse_calendar(const Context *context, const char *text, gint64 *time,
			       GError **error)
{
	g_autoptr(GRegex) regex = g_regex_new(calendar_pattern, G_REGEX_DUPNAMES, 0, NULL);
	g_autoptr(GMatchInfo) match = NULL;
	Written written = {0};

	if (!g_regex_match(regex, text, 0, &match) ||
	    (number(match, "hour", -1) < 0 && number(match, "day", -1) < 0 &&
	     number(match, "one", -1) < 0))
		return error_usage(error, "\"%s\" is not a time: write it like " EXAMPLES,
				   context->text);
	if (!read_date(context, match, &written, error))
		return FALSE;
	if (!read_clock(match, &written))
		return error_usage(error, "\"%s\" has no such time of day or offset",
				   context->text);

	gint64 face = written.year < 0 ? complete_date(context, &written) : face_value(&written);

	if (face < 0)
		return error_usage(error, "\"%s\" has no such date between 1970 and %d",
				   context->text, LAST_YEAR);
	if (!written.has_offset && !find_offset(context, &written, face, error))
		return FALSE;
	*time = (face - written.offset) * SECOND + written.fraction;
	return TRUE;
}

/* The number of digits tells seconds from milliseconds, microseconds and nanoseconds. */
static gboolean parse_unix(const Context *context, const char *text, gint64 *time, GError **error)
{
	char *end;
	guint64 whole = g_ascii_strtoull(text, &end, 10);
	gsize digits = end - text;
	gint64 scale = digits <= 11   ? SECOND
		       : digits <= 14 ? MILLISECOND
		       : digits <= 17 ? MICROSECOND
				      : 1;
	gint64 value;

	if (digits == 8 && !*end && g_str_has_prefix(text, "20"))
		return error_usage(error,
				   "\"%s\" is ambiguous, as it may be a date or Unix time: write a "
				   "date as %.4s-%.2s-%.2s",
				   context->text, text, text + 4, text + 6);
	if (__builtin_mul_overflow(whole, scale, &value) ||
	    __builtin_add_overflow(value, fraction_of(*end ? end + 1 : NULL, scale), &value))
		return error_usage(error, "\"%s\" as Unix time lies after the year %d",
				   context->text, LAST_YEAR);
	*time = value;
	return TRUE;
}

static gboolean parse_relative(const Context *context, const char *duration, int sign, gint64 *time,
			       GError **error)
{
	gint64 distance, value;

	if (!duration_parse(duration, &distance, error))
		return FALSE;
	if (__builtin_add_overflow(context->now, sign * distance, &value))
		return error_usage(error, "\"%s\" lies after the year %d", context->text,
				   LAST_YEAR);
	*time = value;
	return TRUE;
}

/* In lower case, with plain spaces and minus signs, and without brackets or quotes around it. */
static char *tidy(const char *text)
{
	static const char wrapping[] = " []()<>\"',;";
	g_autofree char *lower = g_ascii_strdown(text, -1);
	g_autoptr(GString) plain = g_string_new(NULL);

	for (const char *at = lower; *at; at = g_utf8_next_char(at)) {
		gunichar letter = g_utf8_get_char(at);

		if (g_unichar_isspace(letter) || letter == 0xfeff)
			letter = ' ';
		g_string_append_unichar(plain, letter == 0x2212 ? '-' : letter);
	}
	while (plain->len && strchr(wrapping, plain->str[plain->len - 1]))
		g_string_truncate(plain, plain->len - 1);
	return g_strdup(plain->str + strspn(plain->str, wrapping));
}

static gboolean parse(Context context, gint64 *time, GError **error)
{
	if (strlen(context.text) > TIME_MAX_BYTES || !g_utf8_validate(context.text, -1, NULL))
		return error_usage(error, "a time is text of at most %d bytes, like " EXAMPLES,
				   TIME_MAX_BYTES);

	g_autoptr(GTimeZone) local = context.zone ? NULL : g_time_zone_new_local();
	g_autofree char *text = tidy(context.text);
	const char *relative = g_str_has_prefix(text, "now") ? g_strchug(text + 3) : text;

	context.zone = context.zone ?: local;
	if (relative != text && !*relative)
		return parse_relative(&context, "0", 1, time, error);
	if (*relative == '-' || *relative == '+')
		return parse_relative(&context, relative + 1, *relative == '-' ? -1 : 1, time,
				      error);
	if (g_str_has_suffix(text, " ago")) {
		*strrchr(text, ' ') = '\0';
		return parse_relative(&context, text, -1, time, error);
	}
	if (g_regex_match_simple("^@?\\d+([.,]\\d+)?$", text, G_REGEX_RAW, 0))
		return parse_unix(&context, text + (*text == '@'), time, error);
	/* Beyond ASCII the pattern's \d would take the digits of other scripts. */
	return parse_calendar(&context, g_str_is_ascii(text) ? text : "", time, error);
}

gboolean time_parse(const char *text, gint64 now, GTimeZone *zone, gint64 *time, GError **error)
{
	return parse((Context){text, zone, now, 0, 0}, time, error);
}

gboolean time_parse_either(const char *text, gint64 now, GTimeZone *zone, gint64 times[2],
			   GError **error)
{
	gint64 one = 0, other = 0;

	if (!parse((Context){text, zone, now, 0, 1}, &one, error) ||
	    !parse((Context){text, zone, now, 0, 2}, &other, error))
		return FALSE;

	/* Logs are of the past, and mostly of the recent past. */
	gboolean swaps = one > now ? other < one : other > one && other <= now;

	times[0] = swaps ? other : one;
	times[1] = swaps ? one : other;
	return TRUE;
}

gboolean time_parse_range(const char *from_text, const char *to_text, gint64 now, GTimeZone *zone,
			  gint64 *from, gint64 *to, GError **error)
{
	gint64 start = 0, end = 0;

	if (from_text && !time_parse(from_text, now, zone, &start, error))
		return FALSE;
	start = MAX(start, 0);
	if (to_text && !parse((Context){to_text, zone, now, start, 0}, &end, error))
		return FALSE;
	if (to_text && end <= start) {
		g_autofree char *first = time_format(start, zone), *last = time_format(end, zone);

		return error_usage(error,
				   "the range is empty: its end, %s, is not after its start, %s",
				   last, first);
	}
	*from = start;
	*to = end;
	return TRUE;
}

char *time_format(gint64 time, GTimeZone *zone)
{
	g_autoptr(GTimeZone) local = zone ? NULL : g_time_zone_new_local();
	gint64 rest = time % SECOND, seconds = time / SECOND - (rest < 0);
	int offset = offset_at(zone ?: local, seconds);
	g_autoptr(GDateTime) shown = g_date_time_new_from_unix_utc(seconds + offset);
	g_autofree char *face = g_date_time_format(shown, "%Y-%m-%dT%H:%M:%S");
	g_autofree char *suffix = offset ? offset_format(offset) : g_strdup("Z");

	return g_strdup_printf("%s.%03d%s", face, (int)((rest + SECOND) % SECOND / MILLISECOND),
			       suffix);
}
