#include "base/log_words.h"

#include <string.h>

#include "base/units.h"

#define MAX_KEY 60
#define MAX_CHOICES 3

#define NUMBER "(?:[1-9]\\d{0,2}(?:,\\d{3})+(?!\\d)(?:\\.\\d{1,9})?|\\d{1,18}(?:[.,]\\d{1,18})?)"
#define UNIT \
	"(?:(?:nano|micro|milli)(?:s|seconds?|secs?)|(?:[num]|µ|μ)?(?:s|secs?)|seconds?|" \
	"m|mins?|minutes?|h|hrs?|hours?)(?![a-z])"
/* A value, unless it is part of a name, a path, a version or a rate. */
#define VALUE \
	"(?<![\\w./%+-])(?:(?<timed>" NUMBER " ?" UNIT "(?: ?" NUMBER " ?" UNIT "){0,3})|" NUMBER \
	")(?![\\w/%]|[.:]\\d)"

#define TOOK "(took|duration|dur|elapsed|latency|taken|rt|(request|response|query|exec|run)_time)"
#define KEY_UNIT "(n|u|m|nano|micro|milli)?(s|secs?|seconds)"

/* How well a value's key says "this is how long the request took". */
typedef enum {
	CLAIM_NONE,
	CLAIM_ANY_LENGTH, /* "Views: 12ms" */
	CLAIM_LIKELY,	  /* "in 900ms", "upstream_latency=880ms" */
	CLAIM_CERTAIN,	  /* "took 900ms", "duration=900ms" */
} LengthClaim;

typedef struct {
	const char *line;
	GRegex *limit, *certain, *likely, *key_unit;
	const char *access_fields; /* what follows an access log's status and size, or NULL */
	LengthClaim best;
	GArray *lengths;
} LengthSearch;

char *log_key_before(const char *line, const char *value, const char **start)
{
	const char *end = value;
	GString *key = g_string_new(NULL);

	while (end > line && value - end < 8 && strchr(" \t=:\"'\\[(", end[-1]))
		end--;
	for (*start = end; *start > line && end - *start < MAX_KEY; --*start)
		if (!g_ascii_isalnum((*start)[-1]) && !strchr("_.-", (*start)[-1]))
			break;
	for (const char *at = *start; at < end; at++) {
		if (at > *start && g_ascii_isupper(*at) && g_ascii_islower(at[-1]))
			g_string_append_c(key, '_');
		g_string_append_c(key, g_ascii_isalnum(*at) ? g_ascii_tolower(*at) : '_');
	}
	return g_string_free(key, FALSE);
}

static GRegex *compile(const char *pattern)
{
	return g_regex_new(pattern, G_REGEX_RAW | G_REGEX_CASELESS, 0, NULL);
}

static gboolean matches(const GRegex *regex, const char *text)
{
	return g_regex_match(regex, text, 0, NULL);
}

static LengthClaim claim_of(const LengthSearch *search, const char *key, const char *key_start)
{
	const char *start;
	g_autofree char *previous = log_key_before(search->line, key_start, &start);
	gboolean in_url = key_start > search->line && strchr("?&", key_start[-1]);

	/* "retrying in 5s" and "timeout of 30s" are settings, while "timeout after 30s" happened.
	 */
	if (in_url || matches(search->limit, key) ||
	    (g_strv_contains((const char *[]){"in", "of", "for", NULL}, key) &&
	     matches(search->limit, previous)))
		return CLAIM_NONE;
	if (matches(search->certain, key))
		return CLAIM_CERTAIN;
	return matches(search->likely, key) ? CLAIM_LIKELY : CLAIM_ANY_LENGTH;
}

/* `value` and `unit` as duration_parse() takes them; 0 if it does not. */
static gint64 length_of(const char *value, const char *unit)
{
	g_autofree char *lower = g_ascii_strdown(value, -1);
	g_autoptr(GRegex) thousands = compile("(?<=\\d)(?<!^0),(?=\\d{3}(?!\\d))");
	g_autofree char *digits = g_regex_replace_literal(thousands, lower, -1, 0, "", 0, NULL);
	g_autofree char *text = g_strconcat(g_strdelimit(digits, ",", '.'), unit, NULL);
	gint64 length;

	return duration_parse(text, &length, NULL) ? length : 0;
}

static void offer(LengthSearch *search, LengthClaim claim, gint64 length, const char *words)
{
	if (claim == CLAIM_NONE || claim < search->best || !length)
		return;
	if (claim > search->best)
		g_array_set_size(search->lengths, 0);
	search->best = claim;
	for (guint i = 0; i < search->lengths->len; i++)
		if (g_array_index(search->lengths, LogLength, i).length == length)
			return;
	if (search->lengths->len < MAX_CHOICES)
		g_array_append_vals(search->lengths, &(LogLength){length, g_strdup(words)}, 1);
}

/* The units that a number without one may be in, the likelier first. */
static const char *const *guess_units(const char *key, const char *value)
{
	static const char *const seconds[] = {"s", NULL}, *const nanoseconds[] = {"ns", NULL};
	static const char *const small[] = {"s", "ms", NULL}, *const usual[] = {"ms", "s", NULL};
	static const char *const large[] = {"us", "ms", NULL}, *const huge[] = {"ns", "us", NULL};
	static const char *const in_seconds[] = {"rt", "request_time", "upstream_response_time",
						 "query_time", NULL};
	gsize digits = strcspn(value, ".");
	gboolean has_fraction = value[digits] == '.';

	if (has_fraction && g_strv_contains(in_seconds, key)) /* nginx and MySQL */
		return seconds;
	if (g_str_equal(key, "event_duration")) /* the Elastic Common Schema */
		return nanoseconds;
	if (!has_fraction && digits > 4)
		return digits > 7 ? huge : large;
	return has_fraction && digits == 1 ? small : usual;
}

static gboolean is_access_time(const LengthSearch *search, const char *at, const char *value)
{
	const char *point = strchr(value, '.');

	return search->access_fields && at >= search->access_fields && strchr(" \"", at[-1]) &&
	       point && strlen(point) == 4;
}

static void consider(LengthSearch *search, const char *at, const char *value, gboolean has_unit)
{
	const char *start;
	g_autofree char *key = log_key_before(search->line, at, &start);
	LengthClaim claim = claim_of(search, key, start);
	g_autofree char *words = claim > CLAIM_ANY_LENGTH || g_str_equal(key, "") || !has_unit
					 ? g_strndup(start, at - start + strlen(value))
					 : g_strdup(value);

	g_strchug(g_strdelimit(words, "\"'\\[(", ' '));
	if (has_unit) {
		/* By itself, "512m" is more often a size or a share of a CPU. */
		if (claim > CLAIM_ANY_LENGTH ||
		    !g_regex_match_simple("^[\\d.,]+ ?[mh]$", value, G_REGEX_CASELESS, 0))
			offer(search, claim, length_of(value, ""), words);
	} else if (matches(search->key_unit, key)) {
		offer(search, claim, length_of(value, strrchr(key, '_') + 1), words);
	} else if (claim > CLAIM_ANY_LENGTH && strlen(key) > 1 &&
		   !g_strv_contains((const char *[]){"in", "after", "time", "total", NULL}, key)) {
		for (const char *const *unit = guess_units(key, value); *unit; unit++)
			offer(search, claim, length_of(value, *unit), words);
	} else if (is_access_time(search, at, value)) {
		/* nginx's $request_time comes before its upstreams' times. */
		offer(search, CLAIM_LIKELY, length_of(value, "s"), value);
		search->access_fields = NULL;
	}
}

static const char *find_access_fields(const char *line)
{
	g_autoptr(GRegex) regex = compile(" HTTP/[\\d.]{1,3}\" \\d{3} [\\d-]+");
	g_autoptr(GMatchInfo) match = NULL;
	int end;

	if (!g_regex_match(regex, line, 0, &match) || !g_match_info_fetch_pos(match, 0, NULL, &end))
		return NULL;
	return line + end;
}

static void clear_length(void *length)
{
	g_free(((LogLength *)length)->words);
}

GArray *log_lengths(const char *line)
{
	g_autoptr(GRegex) values = compile(VALUE);
	g_autoptr(GRegex) limit =
		compile("timeout|deadline|interval|backoff|threshold|expir|retry|uptime|budget|"
			"(^|_)(ttl|limit|max|min|age|every|next|slo|than|again)(_|$)");
	g_autoptr(GRegex) certain = compile("^((http|event|total|request|req|response|time)_)*" TOOK
					    "(_time)?(_in)?(_" KEY_UNIT ")?$");
	g_autoptr(GRegex) likely = compile("(^|_)" TOOK "(_|$)|^(in|after|time|total)(_|$)");
	g_autoptr(GRegex) key_unit = compile("._" KEY_UNIT "$");
	g_autoptr(GMatchInfo) match = NULL;
	LengthSearch search = {line,
			       limit,
			       certain,
			       likely,
			       key_unit,
			       find_access_fields(line),
			       .lengths = g_array_new(FALSE, FALSE, sizeof(LogLength))};

	g_array_set_clear_func(search.lengths, clear_length);
	for (g_regex_match(values, line, 0, &match); g_match_info_matches(match);
	     g_match_info_next(match, NULL)) {
		g_autofree char *value = g_match_info_fetch(match, 0);
		g_autofree char *timed = g_match_info_fetch_named(match, "timed");
		int start;

		g_match_info_fetch_pos(match, 0, &start, NULL);
		consider(&search, line + start, value, timed && *timed);
	}
	return search.lengths;
}
