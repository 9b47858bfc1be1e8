#include "query/labels.h"

#include <string.h>

#include "query/cells.h"

#define MAX_VALUES 200
/* Attributes are left out after this many distinct texts, or trace ids would fill the memory. */
#define MAX_STRINGS 10000
#define MAX_EXAMPLES 20
#define MAX_NAME_BYTES 15 /* of a process or thread, as the kernel keeps it */

static void count_labels(Cells *pairs, const Profile *totals, LabelsId id, guint32 count)
{
	guint length;
	const Label *labels = profile_labels(totals, id, &length);

	for (guint i = 0; i < length; i++)
		cell_at(pairs, labels[i].key, labels[i].value)->sum += count;
}

static json_t *labels_json(Profile *totals)
{
	g_auto(Cells) pairs = cells_new();
	StringId event_key = profile_add_string(totals, "event");
	json_t *result = json_object();

	for (guint32 i = 0; i < profile_sample_count(totals); i++) {
		const Sample *sample = profile_sample(totals, i);
		StringId event =
			profile_add_string(totals, profile_event(totals, sample->event)->name);

		cell_at(&pairs, event_key, event)->sum += sample->count;
		count_labels(&pairs, totals, sample->labels, sample->count);
		count_labels(&pairs, totals, sample->attributes, sample->count);
	}

	g_autoptr(GArray) ranking = cells_sorted(&pairs);

	for (guint i = 0; i < ranking->len; i++) {
		const Cell *pair = &g_array_index(ranking, Cell, i);
		const char *key = profile_string(totals, pair->major);

		if (!json_object_get(result, key))
			json_object_set_new(result, key, json_array());

		json_t *values = json_object_get(result, key);

		if (json_array_size(values) < MAX_VALUES)
			json_array_append_new(values, json_pack("{s:s, s:I}", "value",
								profile_string(totals, pair->minor),
								"samples", (json_int_t)pair->sum));
	}
	return result;
}

json_t *history_labels(const History *history, StoreQuery query, GError **error)
{
	g_autoptr(Profile) totals = profile_new(PROFILE_TOTALS);

	query.selection.drop = MERGE_DROP_PID | MERGE_DROP_TID | MERGE_DROP_STACKS;
	query.selection.keep = NULL;
	query.max_strings = MAX_STRINGS;
	return history_read(history, query, totals, NULL, error) ? labels_json(totals) : NULL;
}

static gboolean finds_any(const History *history, StoreQuery query, const Matchers *matchers)
{
	g_autoptr(Profile) totals = profile_new(PROFILE_TOTALS);
	g_auto(HistoryCoverage) found = {0};

	query.selection.matchers = matchers;
	query.selection.drop = MERGE_DROP_DETAIL | MERGE_DROP_STACKS;
	query.selection.keep = NULL;
	return history_read(history, query, totals, &found, NULL) && found.samples;
}

static void list_keys(GString *text, json_t *labels)
{
	const char *key;
	json_t *values;

	g_string_append(text, "; the labels are pid, tid, cpu");
	json_object_foreach(labels, key, values) g_string_append_printf(text, ", %s", key);
}

static void list_values(GString *text, const json_t *values)
{
	for (gsize i = 0; i < MIN(json_array_size(values), MAX_EXAMPLES); i++)
		g_string_append_printf(
			text, "%s\"%s\"", i ? ", " : "; it has ",
			json_string_value(json_object_get(json_array_get(values, i), "value")));
	if (json_array_size(values) > MAX_EXAMPLES)
		g_string_append(text, " and more");
}

static void add_hint(GString *text, const MatcherTerm *term)
{
	gboolean is_name =
		g_str_equal(term->key, LABEL_PROCESS) || g_str_equal(term->key, LABEL_THREAD);

	if (term->negated)
		return;
	if (term->is_regex)
		g_string_append(
			text,
			"; an expression must match the whole value, and .* stands for any text");
	else if (strpbrk(term->value, "*|,"))
		g_string_append_printf(text, "; for a pattern or a choice, write %s=~a.*|b",
				       term->key);
	else if (is_name && strlen(term->value) > MAX_NAME_BYTES)
		g_string_append_printf(text, "; the kernel cuts names to %d bytes", MAX_NAME_BYTES);
}

static char *blame(const MatcherTerm *term, json_t *labels)
{
	GString *text = g_string_new("no sample in this range ");
	const json_t *values = json_object_get(labels, term->key);
	const char *relation =
		term->is_regex ? (term->negated ? "!~" : "=~") : (term->negated ? "!=" : "=");

	if (term->is_on_labels && !values) {
		g_string_append_printf(text, "has the label \"%s\"", term->key);
		list_keys(text, labels);
	} else {
		g_string_append_printf(text, "matches %s%s\"%s\"", term->key, relation,
				       term->value);
		list_values(text, values);
		add_hint(text, term);
	}
	return g_string_free(text, FALSE);
}

char *history_blame_matchers(const History *history, StoreQuery query)
{
	const Matchers *matchers = query.selection.matchers;
	MatcherTerm term;

	if (!matchers_term(matchers, 0, &term))
		return NULL;
	query.selection.matchers = NULL;

	json_auto_t *labels = history_labels(history, query, NULL);

	if (!json_object_size(labels))
		return NULL;
	for (guint i = 0; matchers_term(matchers, i, &term); i++) {
		g_autoptr(Matchers) alone = matchers_pick(matchers, i);

		if (!finds_any(history, query, alone))
			return blame(&term, labels);
	}
	return g_strdup(
		"each matcher fits some samples in this range, but no sample fits them all");
}
