#include "profile/matcher.h"

#include <string.h>

#include "base/error.h"

#define MAX_LENGTH 4096
#define MAX_MATCHERS 64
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

/* Takes a quoted value, or a bare one up to any of `stops`. NULL if a quote is not closed. */
static char *take_value(const char **text, const char *stops)
{
	const char *at = *text;
	char quote = *at;

	if (quote != '"' && quote != '\'' && quote != '`') {
		*text += strcspn(at, stops);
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

struct SampleFilter {
	const Matchers *matchers;
	const Profile *profile;
	GHashTable *verdicts[FIELD_COUNT]; /* by the field's number; NULL if no matcher asks */
};

SampleFilter *sample_filter_new(const Matchers *matchers, const Profile *profile)
{
	SampleFilter *filter = g_new0(SampleFilter, 1);

	filter->matchers = matchers;
	filter->profile = profile;
	for (guint i = 0; i < matcher_count(matchers); i++) {
		Field field = g_array_index(matchers->list, Matcher, i).field;

		if (!filter->verdicts[field])
			filter->verdicts[field] = g_hash_table_new(NULL, NULL);
	}
	return filter;
}

void sample_filter_free(SampleFilter *filter)
{
	if (!filter)
		return;
	for (Field field = 0; field < FIELD_COUNT; field++)
		g_clear_pointer(&filter->verdicts[field], g_hash_table_unref);
	g_free(filter);
}

static gboolean judge(const SampleFilter *filter, Field field, guint32 number)
{
	char digits[16];

	g_snprintf(digits, sizeof(digits), "%u", number);
	for (guint i = 0; i < matcher_count(filter->matchers); i++) {
		const Matcher *matcher = &g_array_index(filter->matchers->list, Matcher, i);
		const char *value = digits;

		if (matcher->field != field)
			continue;
		if (field == FIELD_LABELS)
			value = profile_label(filter->profile, number, matcher->key);
		else if (field == FIELD_EVENT)
			value = profile_event(filter->profile, number)->name;
		if (!matcher_accepts(matcher, value))
			return FALSE;
	}
	return TRUE;
}

gboolean sample_filter_admits(SampleFilter *filter, const Sample *sample)
{
	enum {
		UNKNOWN,
		REFUSED,
		ADMITTED
	};
	const guint32 numbers[FIELD_COUNT] = {sample->labels, sample->pid, sample->tid, sample->cpu,
					      sample->event};

	for (Field field = 0; field < FIELD_COUNT; field++) {
		if (!filter->verdicts[field])
			continue;

		void *key = GUINT_TO_POINTER(numbers[field]);
		guint verdict = GPOINTER_TO_UINT(g_hash_table_lookup(filter->verdicts[field], key));

		if (verdict == UNKNOWN) {
			verdict = judge(filter, field, numbers[field]) ? ADMITTED : REFUSED;
			g_hash_table_insert(filter->verdicts[field], key,
					    GUINT_TO_POINTER(verdict));
		}
		if (verdict == REFUSED)
			return FALSE;
	}
	return TRUE;
}
