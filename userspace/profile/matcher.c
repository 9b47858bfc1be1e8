#include "profile/matcher.h"

#include <string.h>

#include "base/error.h"
#include "base/interner.h"

#define MAX_LENGTH 4096
#define MAX_MATCHERS 64 /* each has a bit in a FieldVerdict */
/* Bounds backtracking, so that a careless expression cannot hold a thread for seconds. */
#define REGEX_LIMIT "(*LIMIT_MATCH=100000)"

/* Where a sample keeps the value that a matcher looks at. */
typedef enum {
	FIELD_LABELS,
	FIELD_PID,
	FIELD_TID,
	FIELD_CPU,
	FIELD_EVENT,
	FIELD_COUNT
} Field;

static const char *const field_keys[FIELD_COUNT] = {"", "pid", "tid", "cpu", "event"};

typedef struct {
	char *key, *value;
	GRegex *regex;
	gboolean negated;
	Field field;
} Matcher;

struct Matchers {
	GArray *list;
};

static void matcher_clear(Matcher *matcher)
{
	g_free(matcher->key);
	g_free(matcher->value);
	g_clear_pointer(&matcher->regex, g_regex_unref);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Matcher, matcher_clear)

Matchers *matchers_new(void)
{
	Matchers *matchers = g_new(Matchers, 1);

	matchers->list = g_array_new(FALSE, FALSE, sizeof(Matcher));
	g_array_set_clear_func(matchers->list, (GDestroyNotify)matcher_clear);
	return matchers;
}

void matchers_free(Matchers *matchers)
{
	if (!matchers)
		return;
	g_array_unref(matchers->list);
	g_free(matchers);
}

static const char *skip_spaces(const char *at)
{
	return at + strspn(at, " \t\r\n");
}

/* Whether a comma at `at` has a matcher after it, and so is no part of a value. */
static gboolean separates(const char *at)
{
	at = skip_spaces(at + 1);
	if (!g_ascii_isalpha(*at) && *at != '_')
		return FALSE;
	at = skip_spaces(at + strspn(at, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_./-"));
	return *at == '=' || (*at == '!' && (at[1] == '=' || at[1] == '~'));
}

/* Takes a quoted value, or a bare one up to any of `stops` or the next matcher. NULL if a quote is
 * not closed. */
static char *take_value(const char **text, const char *stops)
{
	const char *at = *text;
	char quote = *at;

	if (quote != '"' && quote != '\'' && quote != '`') {
		while (**text && !strchr(stops, **text) && !(**text == ',' && separates(*text)))
			++*text;
		return g_strchomp(g_strndup(at, *text - at));
	}

	g_autoptr(GString) value = g_string_new(NULL);

	for (at++; *at != quote; at++) {
		if (!*at)
			return NULL;
		/* Any other backslash stays, for the regular expression. */
		if (*at == '\\' && quote != '`' && (at[1] == quote || at[1] == '\\'))
			at++;
		g_string_append_c(value, *at);
	}
	*text = skip_spaces(at + 1);
	return g_strdup(value->str);
}

static gboolean compile(Matcher *matcher, GError **error)
{
	g_autoptr(GError) cause = NULL;
	/* Alone first: "a)|(b" would slip out of the anchors. */
	g_autoptr(GRegex) alone = g_regex_new(matcher->value, 0, 0, &cause);
	g_autofree char *anchored = g_strdup_printf(REGEX_LIMIT "\\A(?:%s)\\z", matcher->value);

	if (alone)
		matcher->regex = g_regex_new(anchored, G_REGEX_DOTALL, 0, &cause);
	if (!matcher->regex)
		return error_usage(error, "the matcher for %s has a bad regular expression: %s",
				   matcher->key, cause->message);
	return TRUE;
}

static gboolean add_one(Matchers *matchers, const char **text, const char *stops, GError **error)
{
	g_auto(Matcher) matcher = {0};
	const char *at = *text;

	matcher.key = take_value(&at, "=!~ \t,{}<>");
	at = skip_spaces(at);
	matcher.negated = *at == '!';

	gboolean is_regex = *at && at[1] == '~';

	if (!matcher.key || !*matcher.key ||
	    !(*at == '=' || (matcher.negated && (is_regex || at[1] == '='))) ||
	    g_str_has_prefix(at, "=="))
		return error_usage(error,
				   "\"%s\" is not a matcher: write KEY=VALUE, KEY!=VALUE, "
				   "KEY=~REGEX or KEY!~REGEX",
				   *text);
	at = skip_spaces(at + (is_regex || matcher.negated ? 2 : 1));
	matcher.value = take_value(&at, stops);
	if (!matcher.value)
		return error_usage(error, "the matcher %s lacks a closing quote", *text);
	if (is_regex && !compile(&matcher, error))
		return FALSE;
	if (matchers->list->len == MAX_MATCHERS)
		return error_usage(error, "there are more than %d matchers", MAX_MATCHERS);
	for (Field field = FIELD_PID; field < FIELD_COUNT; field++)
		if (g_str_equal(matcher.key, field_keys[field]))
			matcher.field = field;
	g_array_append_val(matchers->list, matcher);
	matcher = (Matcher){0};
	*text = at;
	return TRUE;
}

static gboolean add_all(Matchers *matchers, const char *text, GError **error)
{
	const char *at = skip_spaces(text);
	gboolean braced = *at == '{';

	at = skip_spaces(at + braced);
	if (!braced || *at != '}')
		do {
			if (!add_one(matchers, &at, braced ? ",}" : "", error))
				return FALSE;
		} while (*at == ',' && *(at = skip_spaces(at + 1)) && *at != '}');
	if (braced && *at++ != '}')
		return error_usage(error, "the selector %s lacks a comma or its closing brace",
				   text);
	if (*skip_spaces(at))
		return error_usage(error, "the matcher %s has \"%s\" after its end", text, at);
	return TRUE;
}

gboolean matchers_add(Matchers *matchers, const char *text, GError **error)
{
	guint before = matchers->list->len;

	if (strlen(text) > MAX_LENGTH || !g_utf8_validate(text, -1, NULL))
		return error_usage(error, "a matcher is UTF-8 text of at most %d bytes",
				   MAX_LENGTH);
	if (add_all(matchers, text, error))
		return TRUE;
	g_array_set_size(matchers->list, before);
	return FALSE;
}

Matchers *matchers_parse(char **texts, GError **error)
{
	g_autoptr(Matchers) matchers = matchers_new();

	for (; texts && *texts; texts++)
		if (!matchers_add(matchers, *texts, error))
			return NULL;
	return g_steal_pointer(&matchers);
}

static guint matcher_count(const Matchers *matchers)
{
	return matchers ? matchers->list->len : 0;
}

gboolean matchers_term(const Matchers *matchers, guint index, MatcherTerm *term)
{
	if (index >= matcher_count(matchers))
		return FALSE;

	const Matcher *matcher = &g_array_index(matchers->list, Matcher, index);

	*term = (MatcherTerm){matcher->key, matcher->value, !!matcher->regex, matcher->negated,
			      matcher->field == FIELD_LABELS};
	return TRUE;
}

Matchers *matchers_pick(const Matchers *matchers, guint index)
{
	Matcher copy = g_array_index(matchers->list, Matcher, index);
	Matchers *picked = matchers_new();

	copy.key = g_strdup(copy.key);
	copy.value = g_strdup(copy.value);
	copy.regex = copy.regex ? g_regex_ref(copy.regex) : NULL;
	g_array_append_val(picked->list, copy);
	return picked;
}

static gboolean matcher_accepts(const Matcher *matcher, const char *value)
{
	/* As a profile would hold it: the kernel cuts a thread's name in mid-character. */
	g_autofree char *valid = g_utf8_make_valid(value, -1);
	gboolean matches = matcher->regex ? g_regex_match(matcher->regex, valid, 0, NULL)
					  : g_str_equal(matcher->value, valid);

	return matches != matcher->negated;
}

gboolean matchers_match(const Matchers *matchers, char **labels)
{
	for (guint i = 0; i < matcher_count(matchers); i++) {
		const Matcher *matcher = &g_array_index(matchers->list, Matcher, i);
		const char *value = "";

		for (char **pair = labels; pair && *pair; pair += 2)
			if (g_str_equal(*pair, matcher->key))
				value = pair[1];
		if (!matcher_accepts(matcher, value))
			return FALSE;
	}
	return TRUE;
}

/* What one value of a field says to each matcher, as a bit for each. */
typedef struct {
	guint32 field, number;
	guint64 refusing;
	guint64 missing; /* from a set of labels, so that the sample's attributes decide */
} FieldVerdict;

struct SampleFilter {
	const Matchers *matchers;
	const Profile *profile;
	gboolean asks[FIELD_COUNT];
	Interner verdicts;
};

SampleFilter *sample_filter_new(const Matchers *matchers, const Profile *profile)
{
	SampleFilter *filter = g_new0(SampleFilter, 1);

	filter->matchers = matchers;
	filter->profile = profile;
	interner_init(&filter->verdicts, sizeof(FieldVerdict),
		      G_STRUCT_OFFSET(FieldVerdict, refusing));
	for (guint i = 0; i < matcher_count(matchers); i++)
		filter->asks[g_array_index(matchers->list, Matcher, i).field] = TRUE;
	return filter;
}

void sample_filter_free(SampleFilter *filter)
{
	if (!filter)
		return;
	interner_clear(&filter->verdicts);
	g_free(filter);
}

static void judge(const SampleFilter *filter, FieldVerdict *verdict)
{
	char digits[PROFILE_NUMBER_ROOM];

	g_snprintf(digits, sizeof(digits), "%u", verdict->number);
	for (guint i = 0; i < matcher_count(filter->matchers); i++) {
		const Matcher *matcher = &g_array_index(filter->matchers->list, Matcher, i);
		const char *value = digits;

		if (matcher->field != verdict->field)
			continue;
		if (verdict->field == FIELD_LABELS)
			value = profile_label(filter->profile, verdict->number, matcher->key);
		else if (verdict->field == FIELD_EVENT)
			value = profile_event(filter->profile, verdict->number)->name;
		verdict->refusing |= (guint64)!matcher_accepts(matcher, value) << i;
		verdict->missing |= (guint64) !*value << i;
	}
}

static FieldVerdict verdict_on(SampleFilter *filter, Field field, guint32 number)
{
	guint32 known = filter->verdicts.length;
	guint32 index = interner_add(&filter->verdicts, &(FieldVerdict){field, number, 0, 0});
	FieldVerdict *verdict = interner_at(&filter->verdicts, index);

	if (index == known)
		judge(filter, verdict);
	return *verdict;
}

gboolean sample_filter_admits(SampleFilter *filter, const Sample *sample)
{
	const guint32 numbers[FIELD_COUNT] = {sample->labels, sample->pid, sample->tid, sample->cpu,
					      sample->event};

	for (Field field = 0; field < FIELD_COUNT; field++) {
		if (!filter->asks[field])
			continue;

		FieldVerdict verdict = verdict_on(filter, field, numbers[field]);

		if (field == FIELD_LABELS && verdict.missing && sample->attributes)
			verdict.refusing = (verdict.refusing & ~verdict.missing) |
					   (verdict_on(filter, field, sample->attributes).refusing &
					    verdict.missing);
		if (verdict.refusing)
			return FALSE;
	}
	return TRUE;
}
