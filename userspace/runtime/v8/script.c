#include "runtime/v8/script.h"

#include "runtime/v8/positions.h"

/* These have been the same in every version that is known. */
#define SCRIPT_SOURCE 8
#define SCRIPT_NAME 16
#define SCRIPT_LINE_OFFSET 24
#define SCRIPT_SOURCE_URL 112
#define SCRIPT_MAP_URL 120

#define MAX_SOURCE (64U << 20)
#define MAX_LINES (1U << 20)
#define SOURCE_CHUNK 32768U
#define MINIFIED_LINE 256 /* characters */
#define NAME_REACH 4096	  /* how far before a function its class's name is looked for */

/* V8 works out where the lines end only when it has to, so this goes by the source. */
static GArray *read_line_starts(V8Heap *heap, guint64 source, gint64 length, guint64 *hash)
{
	GArray *starts = g_array_new(FALSE, FALSE, sizeof(guint32));
	g_autofree gunichar2 *units = g_new(gunichar2, SOURCE_CHUNK + 1);

	if (length > MAX_SOURCE)
		return starts;
	g_array_append_vals(starts, &(guint32){0}, 1);
	for (guint32 from = 0; from < length; from += SOURCE_CHUNK) {
		guint32 count = MIN(length - from, SOURCE_CHUNK + 1);

		if (starts->len > MAX_LINES || !v8_string_part(heap, source, from, count, units))
			return g_array_set_size(starts, 0);
		for (guint32 i = 0; i < MIN(count, SOURCE_CHUNK); i++) {
			gunichar2 unit = units[i];

			*hash = script_hash(*hash, unit);
			if (unit == '\n' || (unit | 1) == 0x2029 ||
			    (unit == '\r' && (i + 1 == count || units[i + 1] != '\n')))
				g_array_append_vals(starts, &(guint32){from + i + 1}, 1);
		}
	}
	return starts;
}

/* A part of a string in ASCII, with a stand-in for each other unit; or NULL. */
static char *read_ascii(V8Heap *heap, guint64 string, guint32 from, guint32 count)
{
	g_autofree gunichar2 *units = g_new(gunichar2, MIN(count, SOURCE_CHUNK) + 1);
	g_autofree char *text = g_malloc0(count + 1);

	for (guint32 done = 0, part; done < count; done += part) {
		part = MIN(count - done, SOURCE_CHUNK);
		if (!v8_string_part(heap, string, from + done, part, units))
			return NULL;
		for (guint32 i = 0; i < part; i++)
			text[done + i] = (char)CLAMP(units[i], ' ', 127);
	}
	return g_steal_pointer(&text);
}

typedef struct {
	V8Heap *heap;
	guint64 url;
} UrlSource;

static char *read_map_url(const void *context)
{
	const UrlSource *source = context;
	gint64 length = v8_string_length(source->heap, source->url);
	char *start = length > 0 ? v8_text(source->heap, source->url) : NULL;

	if (!start || !g_str_has_prefix(start, "data:"))
		return start;
	g_free(start);
	/* One that is too long goes without its data, and so is refused. */
	return length > MAP_MAX_INLINE ? g_strdup("data:")
				       : read_ascii(source->heap, source->url, 0, length);
}

V8Script *v8_script_read(V8Heap *heap, V8Maps *maps, V8Key key, guint64 address, V8Script *known)
{
	if (known && known->address == address)
		return known;

	guint64 source = v8_field(heap, address, SCRIPT_SOURCE);
	guint64 url = v8_field(heap, address, SCRIPT_SOURCE_URL), hash = 0;
	gint64 length = v8_string_length(heap, source);
	g_autofree char *name = v8_text(
		heap, v8_string_length(heap, url) > 0 ? url : v8_field(heap, address, SCRIPT_NAME));

	if (!name || length < 0)
		return NULL;
	/* Either it has moved, or this is another isolate's, on a thread with the same id. */
	if (known && known->length == length && g_str_equal(known->name, name)) {
		known->address = address;
		return known;
	}

	UrlSource map_url = {heap, v8_field(heap, address, SCRIPT_MAP_URL)};
	V8Script script = {key,
			   address,
			   length,
			   g_steal_pointer(&name),
			   1U + V8_SMI(v8_field(heap, address, SCRIPT_LINE_OFFSET)),
			   .line_starts = read_line_starts(heap, source, length, &hash)};

	if (script.line_starts->len)
		script.map = v8_maps_find(maps, script.name, hash, read_map_url, &map_url);
	return g_memdup2(&script, sizeof(script));
}

void v8_script_free(V8Script *script)
{
	map_request_unref(script->map);
	g_array_unref(script->line_starts);
	g_free(script->name);
	g_free(script);
}

gsize v8_script_size(const V8Script *script)
{
	return 4 * sizeof(*script) + 2 * strlen(script->name) +
	       script->line_starts->len * sizeof(guint32);
}

gboolean v8_script_point(const V8Script *script, guint32 character, TextPoint *point)
{
	gint line = v8_search(script->line_starts, character);

	if (line >= 0)
		*point = (TextPoint){line,
				     character - g_array_index(script->line_starts, guint32, line)};
	return line >= 0;
}

static char *text_before(V8Heap *heap, const V8Script *script, guint32 end, guint32 count)
{
	return read_ascii(heap, v8_field(heap, script->address, SCRIPT_SOURCE), end - count, count);
}

/* `before` is a line's text up to a function's parameters. A string may pass for a function. */
static gboolean follows_function(char *before)
{
	const char *keyword = strstr(before, "function");
	gboolean has_own_keyword =
		g_str_has_suffix(g_strchomp(g_strdelimit(before, "*", ' ')), "function");

	return strstr(before, "=>") ||
	       (keyword && (!has_own_keyword || strstr(keyword + 1, "function")));
}

/*
 * Whether its name and line may be another function's too. This goes by the source alone, so that
 * it does not depend on which functions were sampled.
 */
static gboolean needs_column(V8Heap *heap, const V8Script *script, guint32 start, TextPoint point,
			     gboolean is_written)
{
	const GArray *lines = script->line_starts;
	gint64 end = point.line + 1 < lines->len ? g_array_index(lines, guint32, point.line + 1)
						 : script->length;

	/* The script's top level has no name either, and starts on its first line. */
	if (end - (start - point.column) > MINIFIED_LINE || (!point.line && !is_written))
		return TRUE;

	g_autofree char *before =
		is_written ? NULL : text_before(heap, script, start, point.column);

	return before && follows_function(before);
}

static gboolean is_identifier(char letter)
{
	return g_ascii_isalnum(letter) || letter == '_' || letter == '$' || letter == 127;
}

/* Passes over spaces, and then over `word` if it is next. */
static gboolean skip_word(const char **at, const char *word)
{
	*at += strspn(*at, " ");
	if (!g_str_has_prefix(*at, word))
		return FALSE;
	*at += strlen(word);
	return TRUE;
}

/* Whether the identifier from `at` to `after` names the function that follows `text`. */
static gboolean is_its_name(const char *text, const char *at, const char *after)
{
	gboolean is_assigned = skip_word(&after, "=") || skip_word(&after, ":");

	if (g_str_has_suffix(text, "constructor"))
		return is_assigned ? skip_word(&after, "class")
				   : at - text >= 6 && g_str_has_prefix(at - 6, "class ");
	if (is_assigned) {
		skip_word(&after, "async");
		skip_word(&after, "function");
		skip_word(&after, "*");
	}
	return skip_word(&after, "") && !*after;
}

/* A source map has a function's name at the identifier that declares it, or that it is assigned to.
 */
static gboolean find_name(V8Heap *heap, const V8Script *script, guint32 start, const char *name,
			  TextPoint *point)
{
	guint32 count = MIN(start, NAME_REACH);
	g_autofree char *text = text_before(heap, script, start, count);
	gsize length = strlen(name);

	if (!text)
		return FALSE;
	g_strchomp(text);
	for (const char *at = text + strlen(text); at-- > text;)
		if (!strncmp(at, name, length) && !is_identifier(at[length]) &&
		    (at == text || !is_identifier(at[-1])) && is_its_name(text, at, at + length))
			return v8_script_point(script, start - count + (at - text), point);
	return FALSE;
}

static gboolean may_have_map(const V8Script *script)
{
	const SourceMap *map;

	return script->map && (map_request_progress(script->map, &map) != MAP_SETTLED || map);
}

char *v8_script_define(V8Heap *heap, const V8Script *script, guint32 start, const char *name,
		       gboolean is_written, V8Definition *definition)
{
	name = *name ? name : "(anonymous)";
	*definition = (V8Definition){.is_top_level = !start, .name_length = strlen(name)};
	if (start > script->length || !v8_script_point(script, start, &definition->start))
		return g_strdup(name);
	if (may_have_map(script)) {
		definition->map = script->map;
		definition->has_name =
			is_written && find_name(heap, script, start, name, &definition->name);
	}
	if (!start || !needs_column(heap, script, start, definition->start, is_written))
		return g_strdup(name);
	definition->keeps_column = !is_written;
	return g_strdup_printf("%s" V8_COLUMN_FORMAT, name, definition->start.column + 1);
}
