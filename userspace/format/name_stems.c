#include "format/name_stems.h"

#include <string.h>

#define LAMBDA "{lambda:"
#define COLUMN_BITS 10

static void take_lambda_positions(FunctionKey *key, GStringChunk *texts)
{
	g_autoptr(GString) stem = g_string_new(NULL);
	const char *rest = key->name;

	for (const char *found; (found = strstr(rest, LAMBDA));) {
		char *end;
		guint64 line = g_ascii_strtoull(found + strlen(LAMBDA), &end, 10);
		guint64 column = *end == ':' ? g_ascii_strtoull(end + 1, &end, 10) : 0;

		g_string_append_len(stem, rest, found + strlen(LAMBDA) - rest);
		key->start_line = line << COLUMN_BITS | MIN(column, (1U << COLUMN_BITS) - 1);
		rest = end;
	}
	key->name = g_string_chunk_insert(texts, g_string_append(stem, rest)->str);
}

/* The length of the name without what tells it from others in its binary. */
static gsize stem_length(const char *name)
{
	const char *close = strrchr(name, ')'), *mark = strrchr(name, '@') ?: strrchr(name, '#');

	if (mark && mark[strcspn(mark, ")}>")] == '\0' && !g_str_equal(mark, "@plt"))
		return mark - name;
	if (!close || strstr(close, "::"))
		return strlen(name);
	for (int depth = 0; close > name; close--) {
		depth += (*close == ')') - (*close == '(');
		if (!depth)
			return close - name;
	}
	return strlen(name);
}

void name_stems_apply(GArray *functions, GStringChunk *texts)
{
	g_autoptr(GHashTable) new_names = g_hash_table_new(g_str_hash, g_str_equal);
	g_autoptr(GHashTable) old_names = g_hash_table_new(g_str_hash, g_str_equal);
	GHashTable *const names[SIDE_COUNT] = {new_names, old_names};

	for (guint i = 0; i < functions->len; i++) {
		Counterpart *function = &g_array_index(functions, Counterpart, i);

		if (strstr(function->key.name, LAMBDA))
			take_lambda_positions(&function->key, texts);
		function->full_name = function->key.name;
		g_hash_table_add(names[function->side], (char *)function->key.name);
	}
	for (guint i = 0; i < functions->len; i++) {
		Counterpart *function = &g_array_index(functions, Counterpart, i);
		GHashTable *own = names[function->side], *other = names[!function->side];

		if (g_hash_table_contains(other, function->key.name))
			continue;

		g_autofree char *stem =
			g_strndup(function->key.name, stem_length(function->key.name));

		if (!g_hash_table_contains(own, stem))
			function->key.name = g_hash_table_lookup(other, stem) ?: function->key.name;
	}
}
