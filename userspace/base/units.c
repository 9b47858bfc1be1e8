#include "base/units.h"

#include <string.h>

#include "base/clock.h"
#include "base/error.h"

#define MINUTE (60 * SECOND)
#define HOUR (60 * MINUTE)
#define DAY (24 * HOUR)

typedef struct {
	const char *spellings; /* each between spaces */
	guint64 scale;
} Unit;

static const Unit duration_units[] = {
	{" ns nsec nsecs nanos nanosec nanosecs nanosecond nanoseconds ", 1},
	{" us µs μs usec usecs µsec micros microsec microsecs microsecond microseconds ",
	 MICROSECOND},
	{" ms msec msecs millis millisec millisecs millisecond milliseconds ", MILLISECOND},
	{" s sec secs second seconds ", SECOND},
	{" m min mins minute minutes ", MINUTE},
	{" h hr hrs hour hours ", HOUR},
	{" d day days ", DAY},
	{" w week weeks ", 7 * DAY},
	{0},
};

static const Unit size_units[] = {
	{" b byte bytes ", 1},	   {" k kb ", 1000},
	{" m mb ", 1000000},	   {" g gb ", 1000000000},
	{" t tb ", 1000000000000}, {" ki kib ", 1ULL << 10},
	{" mi mib ", 1ULL << 20},  {" gi gib ", 1ULL << 30},
	{" ti tib ", 1ULL << 40},  {0},
};

static const char *skip_spaces(const char *at)
{
	while (g_ascii_isspace(*at))
		at++;
	return at;
}

static guint64 find_scale(const Unit *units, const char *word, gsize length)
{
	g_autofree char *lower = g_ascii_strdown(word, length);
	g_autofree char *spelling = g_strconcat(" ", lower, " ", NULL);

	while (units->spellings && !strstr(units->spellings, spelling))
		units++;
	return units->scale;
}

/* Adds one number and its unit to `sum`, exactly. Returns what follows, or NULL. */
static const char *add_term(const char *at, const Unit *units, guint64 bare_scale, gint64 *sum)
{
	unsigned __int128 digits = 0, divisor = 1;
	guint count = 0;

	for (gboolean fraction = FALSE; g_ascii_isdigit(*at) || (*at == '.' && !fraction); at++) {
		if (*at == '.') {
			fraction = TRUE;
			continue;
		}
		if (++count > 22)
			return NULL;
		digits = digits * 10 + (*at - '0');
		divisor *= fraction ? 10 : 1;
	}

	const char *word = at = skip_spaces(at);

	while (g_ascii_isalpha(*at) || (guchar)*at >= 0x80)
		at++;

	guint64 scale = at > word ? find_scale(units, word, at - word) : *at ? 0 : bare_scale;

	if (!count || !scale || __builtin_add_overflow(*sum, digits * scale / divisor, sum))
		return NULL;
	return skip_spaces(at);
}

/* To systemd and to many people, M is months. */
static gboolean has_capital_m(const char *text)
{
	for (const char *at = text; (at = strchr(at, 'M')); at++)
		if (at > text && !g_ascii_isalpha(at[-1]) && !g_ascii_isalpha(at[1]))
			return TRUE;
	return FALSE;
}

gboolean duration_parse(const char *text, gint64 *nanoseconds, GError **error)
{
	if (has_capital_m(text))
		return error_usage(
			error,
			"the M in \"%.80s\" could be minutes or months: write min for minutes, "
			"and months as days, like 180d",
			text);

	gint64 sum = 0;
	const char *at = add_term(skip_spaces(text), duration_units, SECOND, &sum);

	while (at && *at)
		at = add_term(at, duration_units, 0, &sum);
	if (!at)
		return error_usage(error,
				   "\"%.80s\" is not a duration: write it like 500ms, 30s, 1h30m "
				   "or 7d, from 0 to 290 years",
				   text);
	*nanoseconds = sum;
	return TRUE;
}

gboolean retention_parse(const char *text, gint64 *nanoseconds, GError **error)
{
	if (!duration_parse(text, nanoseconds, error))
		return FALSE;
	return text[strspn(text, "0123456789. \t\r\n")] ||
	       error_usage(error, "\"%.80s\" needs a unit: write it like 7d, 12h or 90s", text);
}

char *duration_format(gint64 nanoseconds)
{
	static const Unit small[] = {{"s", SECOND}, {"ms", MILLISECOND}, {"us", MICROSECOND}};
	static const Unit large[] = {{"d", DAY}, {"h", HOUR}, {"m", MINUTE}, {"s", SECOND}};
	guint64 left = nanoseconds < 0 ? -(guint64)nanoseconds : (guint64)nanoseconds;
	GString *text = g_string_new(nanoseconds < 0 ? "-" : "");

	if (left < MINUTE) {
		const Unit *unit = small;

		while (left && left < unit->scale && unit->scale > MICROSECOND)
			unit++;
		g_string_append_printf(text, "%.4g%s", (double)left / (double)unit->scale,
				       unit->spellings);
		return g_string_free(text, FALSE);
	}
	left += SECOND / 2;
	for (const Unit *unit = large; left >= SECOND; left %= unit++->scale)
		if (left >= unit->scale)
			g_string_append_printf(text, "%" G_GUINT64_FORMAT "%s", left / unit->scale,
					       unit->spellings);
	return g_string_free(text, FALSE);
}

gboolean size_parse(const char *text, guint64 *bytes, GError **error)
{
	gint64 sum = 0;
	const char *at = add_term(skip_spaces(text), size_units, 1, &sum);

	if (!at || *at)
		return error_usage(error,
				   "\"%.80s\" is not a size: write it like 500MB, 1.5GB or 64MiB",
				   text);
	*bytes = sum;
	return TRUE;
}

char *size_format(guint64 bytes)
{
	g_autofree char *text = g_format_size(bytes);
	g_auto(GStrv) parts = g_strsplit(text, "\u00a0", -1);

	/* GLib's no-break space would not survive being pasted into a flag. */
	return g_strjoinv(" ", parts);
}
