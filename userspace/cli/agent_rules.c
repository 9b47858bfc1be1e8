#include "cli/agent_rules.h"

#include <string.h>

#include "base/error.h"
#include "base/spelling.h"
#include "profile/matcher.h"

struct ProcessRules {
	GPtrArray *include, *exclude; /* of Matchers */
	GPtrArray *keys;	      /* of all rules */
};

static const char *const process_keys[] = {LABEL_PROCESS, "pid",       "service",
					   "cgroup",	  "container", "container_id",
					   "pod",	  "namespace", NULL};
static const char *const sample_keys[] = {LABEL_THREAD, "tid", "cpu", "event", NULL};

/* Patterns that look into a regular expression. OUTSIDE passes over escapes, classes and {2,5}. */
#define ONE_CHARACTER "\\\\.|\\[[^]]*\\]"
#define OUTSIDE "(?:" ONE_CHARACTER "|\\{[0-9,]+\\})(*SKIP)(*FAIL)|"
#define PLAIN "(?:" ONE_CHARACTER "|[^][{}()*+?|^$\\\\])"
#define TOO_LONG "the kernel keeps only the first 15 bytes of a process's name"

/* A mistake in a matcher's value, and how to mend it. */
typedef struct {
	const char *key; /* or NULL for any */
	gboolean in_regex;
	const char *pattern, *replacement;
	gboolean makes_regex;
	const char *reason;
} Slip;

/* Each is applied to what those before it left. The first that applies gives the reason. */
static const Slip slips[] = {
	{NULL, FALSE, "\\.[*+]|\\|", "\\0", TRUE, "an expression needs ~"},
	{NULL, FALSE, "\\?|(?=\\*)", ".", TRUE, "there are no wildcards, only regular expressions"},
	{NULL, FALSE, " *, *", "|", TRUE, "a value is one name, not a list"},
	{NULL, TRUE, OUTSIDE " *, *", "|", TRUE, "a comma does not separate names"},
	{NULL, TRUE, OUTSIDE "([\\w/-])\\*", "\\1.*", TRUE, "* repeats the character before it"},
	{LABEL_PROCESS, FALSE, "^/.*/", "", FALSE, "a process goes by its name, not its path"},
	{LABEL_PROCESS, FALSE, "^(.{15}).+", "\\1", FALSE, TOO_LONG},
	{LABEL_PROCESS, TRUE,
	 "\\(\\?[a-z]*:(*SKIP)(*FAIL)|(" PLAIN "{15})" PLAIN "+(?![*?{])(\\.\\*)?", "\\1", TRUE,
	 TOO_LONG},
	{"service", FALSE, "(@.*)?\\.service$", "", FALSE, "a service goes without its suffix"},
	{"cgroup", FALSE, "^/sys/fs/cgroup(/unified)?/|^(?=[^/])", "/", FALSE,
	 "a cgroup is written as in /proc/PID/cgroup"},
	{"cgroup", FALSE, "(?<=.)/+$", "", FALSE, "a cgroup is written as in /proc/PID/cgroup"},
	{"container_id", FALSE, "^[0-9a-f]{12}$", "\\0.*", TRUE, "the label holds the whole id"},
};

static gboolean has_match(const char *pattern, const char *text)
{
	return g_regex_match_simple(pattern, text, G_REGEX_RAW, 0);
}

static char *replace(const char *text, const char *pattern, const char *replacement)
{
	g_autoptr(GRegex) regex = g_regex_new(pattern, G_REGEX_RAW, 0, NULL);

	return g_regex_replace(regex, text, -1, 0, replacement, 0, NULL) ?: g_strdup(text);
}

static const char *operator_of(MatcherTerm term)
{
	return term.is_regex ? (term.negated ? "!~" : "=~") : (term.negated ? "!=" : "=");
}

/* Mistakes that have no one right spelling. */
static gboolean check_value(MatcherTerm term, GError **error)
{
	if (!*term.value && g_strv_contains((const char *[]){"service", "process", NULL}, term.key))
		return error_usage(error, "no process has an empty %s", term.key);
	if (g_str_equal(term.key, LABEL_PROCESS) && term.is_regex &&
	    has_match("\\.[*+]" PLAIN "{16}(?![*?{])", term.value))
		return error_usage(error, TOO_LONG);
	if (g_str_equal(term.key, "pid") && !term.is_regex &&
	    !has_match("^[1-9][0-9,|*? ]*$", term.value))
		return error_usage(error, "a pid is a number");
	return TRUE;
}

/* A label has one value, so `process=a,process=b` is never true. */
static gboolean check_repeats(const Matchers *rule, guint index, MatcherTerm term, GError **error)
{
	MatcherTerm other;

	for (guint i = 0; i < index && matchers_term(rule, i, &other); i++)
		if (g_str_equal(other.key, term.key) && !other.negated && !term.negated &&
		    !(other.is_regex && term.is_regex))
			return error_usage(
				error,
				"all matchers of a rule must hold, and a process has one "
				"%s; repeat the flag for each",
				term.key);
	return TRUE;
}

static gboolean check_spelling(MatcherTerm term, GError **error)
{
	g_autofree char *value = g_strdup(term.value);
	const char *reason = NULL;

	for (const Slip *slip = slips; slip < slips + G_N_ELEMENTS(slips); slip++) {
		if ((slip->key && !g_str_equal(slip->key, term.key)) ||
		    slip->in_regex != term.is_regex || !has_match(slip->pattern, value))
			continue;

		g_autofree char *before = value;

		value = replace(before, slip->pattern, slip->replacement);
		term.is_regex |= slip->makes_regex;
		reason = reason ?: slip->reason;
	}

	g_autofree char *valid = g_utf8_make_valid(value, -1);

	return !reason ||
	       error_usage(error, "%s; write '%s%s%s'", reason, term.key, operator_of(term), valid);
}

/* A cgroup stands for those below it too: one that has children seldom holds a process itself. */
static gboolean add_term(Matchers *rule, MatcherTerm term, GError **error)
{
	g_autofree char *subtree = NULL;

	if (g_str_equal(term.key, "cgroup") && !term.is_regex && strlen(term.value) > 1) {
		g_autofree char *path = g_regex_escape_string(term.value, -1);

		term.value = subtree = g_strconcat(path, "(/.*)?", NULL);
		term.is_regex = TRUE;
	}

	g_autofree char *key = replace(term.key, "[\"\\\\]", "\\\\\\0");
	g_autofree char *value = replace(term.value, "[\"\\\\]", "\\\\\\0");
	g_autofree char *text = g_strdup_printf("\"%s\"%s\"%s\"", key, operator_of(term), value);

	return matchers_add(rule, text, error);
}

static gboolean add_rule(ProcessRules *rules, GPtrArray *list, const char *text, GError **error)
{
	g_autoptr(Matchers) written = matchers_new();
	Matchers *rule = matchers_new();
	MatcherTerm term;

	g_ptr_array_add(list, rule);
	if (!matchers_add(written, text, error))
		return FALSE;
	for (guint i = 0; matchers_term(written, i, &term); i++) {
		g_ptr_array_add(rules->keys, g_strdup(term.key));
		if ((g_strv_contains(process_keys, term.key) &&
		     !(check_value(term, error) && check_spelling(term, error))) ||
		    !check_repeats(written, i, term, error) || !add_term(rule, term, error))
			return FALSE;
	}
	return TRUE;
}

static gboolean add_rules(ProcessRules *rules, GPtrArray *list, const char *flag, char **texts,
			  GError **error)
{
	for (; texts && *texts; texts++) {
		if (!add_rule(rules, list, *texts, error)) {
			g_prefix_error(error, "%s '%.200s': ", flag, *texts);
			return FALSE;
		}
	}
	return TRUE;
}

ProcessRules *process_rules_new(char **include, char **exclude, GError **error)
{
	g_autoptr(ProcessRules) rules = g_new(ProcessRules, 1);

	rules->include = g_ptr_array_new_with_free_func((GDestroyNotify)matchers_free);
	rules->exclude = g_ptr_array_new_with_free_func((GDestroyNotify)matchers_free);
	rules->keys = g_ptr_array_new_with_free_func(g_free);
	if (!add_rules(rules, rules->include, "--include", include, error) ||
	    !add_rules(rules, rules->exclude, "--exclude", exclude, error))
		return NULL;
	return g_steal_pointer(&rules);
}

void process_rules_free(ProcessRules *rules)
{
	if (!rules)
		return;
	g_ptr_array_unref(rules->include);
	g_ptr_array_unref(rules->exclude);
	g_ptr_array_unref(rules->keys);
	g_free(rules);
}

static const char *nearer(const char *typed, const char *best, const char *other)
{
	return spelling_distance(typed, other) < spelling_distance(typed, best) ? other : best;
}

static gboolean check_key(const char *key, char **own, GError **error)
{
	const char *nearest = process_keys[0];

	if (g_strv_contains(sample_keys, key))
		return error_usage(error,
				   "--include and --exclude choose whole processes, so they cannot "
				   "use \"%s\"; select by it when you query",
				   key);
	for (const char *const *known = process_keys; *known; known++)
		nearest = nearer(key, nearest, *known);
	for (; *own; own += 2)
		nearest = nearer(key, nearest, *own);
	if (g_str_equal(key, nearest))
		return TRUE;

	g_autofree char *all = g_strjoinv(", ", (char **)process_keys);

	return error_usage(error,
			   "no process has the label \"%s\"; did you mean \"%s\"? --include and "
			   "--exclude take %s, host and the keys of --label",
			   key, nearest, all);
}

gboolean process_rules_check_keys(const ProcessRules *rules, char **own, GError **error)
{
	for (guint i = 0; i < rules->keys->len; i++)
		if (!check_key(rules->keys->pdata[i], own, error))
			return FALSE;
	return TRUE;
}

gboolean process_rules_are_empty(const ProcessRules *rules)
{
	return !rules->include->len && !rules->exclude->len;
}

gboolean process_rules_need_cgroups(const ProcessRules *rules)
{
	for (guint i = 0; i < rules->keys->len; i++) {
		const char *key = rules->keys->pdata[i];

		if (g_strv_contains(process_keys, key) && !g_str_equal(key, LABEL_PROCESS) &&
		    !g_str_equal(key, "pid"))
			return TRUE;
	}
	return FALSE;
}

static gboolean any_matches(const GPtrArray *list, char **labels)
{
	for (guint i = 0; i < list->len; i++)
		if (matchers_match(list->pdata[i], labels))
			return TRUE;
	return FALSE;
}

gboolean process_rules_exclude(const ProcessRules *rules, char **labels)
{
	return any_matches(rules->exclude, labels);
}

gboolean process_rules_admit(const ProcessRules *rules, char **labels)
{
	return (!rules->include->len || any_matches(rules->include, labels)) &&
	       !process_rules_exclude(rules, labels);
}

gboolean label_is_reserved(const char *key)
{
	return g_strv_contains(process_keys, key) || g_strv_contains(sample_keys, key);
}
