#include "cli/agent_config.h"

#include <string.h>

#include "base/error.h"
#include "base/spelling.h"
#include "base/user_file.h"

#define MAX_FILE_BYTES 65536
#define NO_BREAK_SPACE "\xc2\xa0" /* comes with text copied from a web page */

typedef struct {
	const Options *options;
	ConfigCheck check;
	GStrvBuilder *words;
	GHashTable *seen; /* entry -> its line */
	guint line;
} Parser;

static const GOptionEntry *nearest_entry(const Options *options, const char *key)
{
	const GOptionEntry *nearest = NULL;
	guint least = G_MAXUINT;

	for (guint i = 0; i < OPTIONS_MAX_LISTS; i++) {
		for (const GOptionEntry *entry = options->entries[i]; entry && entry->long_name;
		     entry++) {
			guint distance = spelling_distance(key, entry->long_name);

			if (distance < least && !g_str_equal(entry->long_name, "config")) {
				nearest = entry;
				least = distance;
			}
		}
	}
	return nearest;
}

/* A comment starts a line or follows a space, outside double quotes. */
static void cut_comment(char *line)
{
	gboolean quoted = FALSE;

	for (char *at = line; *at; at++) {
		quoted ^= *at == '"';
		if (!quoted && strchr("#;", *at) && (at == line || g_ascii_isspace(at[-1]))) {
			*at = '\0';
			return;
		}
	}
}

static char *unquote(char *value)
{
	gsize length = strlen(value);

	if (length < 2 || !strchr("\"'", *value) || value[length - 1] != *value)
		return value;
	value[length - 1] = '\0';
	return value + 1;
}

static gboolean take_switch(Parser *parser, const char *key, const char *value, GError **error)
{
	g_autofree char *lower = g_ascii_strdown(value ?: "true", -1);
	g_autofree char *word = g_strconcat("--", key, NULL);

	if (g_strv_contains((const char *[]){"true", "yes", "on", "1", NULL}, lower))
		g_strv_builder_add(parser->words, word);
	else if (!g_strv_contains((const char *[]){"false", "no", "off", "0", NULL}, lower))
		return error_usage(error, "%s is true or false, not \"%s\"", key, value);
	return TRUE;
}

/* `value` is NULL on a line without '='. */
static gboolean take_setting(Parser *parser, const char *key, const char *value, GError **error)
{
	const GOptionEntry *entry = nearest_entry(parser->options, key);
	guint earlier = GPOINTER_TO_UINT(g_hash_table_lookup(parser->seen, entry));

	if (strpbrk(key, " \t:"))
		return error_usage(error, "write a setting as KEY = VALUE");
	if (!g_str_equal(entry->long_name, key))
		return error_usage(error, "there is no key \"%s\"; did you mean \"%s\"?", key,
				   entry->long_name);
	if (earlier && entry->arg != G_OPTION_ARG_STRING_ARRAY &&
	    entry->arg != G_OPTION_ARG_FILENAME_ARRAY)
		return error_usage(error, "%s was already set on line %u", key, earlier);
	g_hash_table_insert(parser->seen, (void *)entry, GUINT_TO_POINTER(parser->line));
	if (entry->arg == G_OPTION_ARG_NONE)
		return take_switch(parser, key, value, error);
	if (!value || !*value)
		return error_usage(error, "%s needs a value: %s = %s", key, key,
				   entry->arg_description);

	g_autofree char *word = g_strconcat("--", key, "=", value, NULL);

	g_strv_builder_add(parser->words, word);
	return parser->check(word, error);
}

static gboolean take_line(Parser *parser, char *line, GError **error)
{
	cut_comment(line);
	g_strstrip(line);
	if (!*line || !g_ascii_strcasecmp(line, "[agent]"))
		return TRUE;
	if (*line == '[')
		return error_usage(error, "there is no section %s; the only one is [agent]", line);
	if (!g_utf8_validate(line, -1, NULL))
		return error_usage(error, "this line is not UTF-8; save the file as UTF-8");

	char *equals = strchr(line, '=');

	if (equals)
		*equals = '\0';

	g_autofree char *key = g_ascii_strdown(g_strchomp(line + strspn(line, "-")), -1);

	return take_setting(parser, g_strdelimit(key, "_", '-'),
			    equals ? unquote(g_strstrip(equals + 1)) : NULL, error);
}

GStrv config_parse(const Options *options, const char *name, const char *text, ConfigCheck check,
		   GError **error)
{
	g_autoptr(GStrvBuilder) words = g_strv_builder_new();
	g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
	g_autoptr(GString) copy = g_string_new(text);
	Parser parser = {options, check, words, seen, 1};

	g_string_replace(copy, BYTE_ORDER_MARK, "", 0);
	g_string_replace(copy, NO_BREAK_SPACE, " ", 0);
	g_string_replace(copy, "\r\n", "\n", 0);

	g_auto(GStrv) lines = g_strsplit_set(copy->str, "\r\n", -1);

	for (char **line = lines; *line; line++, parser.line++) {
		if (!take_line(&parser, *line, error)) {
			g_prefix_error(error, "%s:%u: ", name, parser.line);
			return NULL;
		}
	}
	return g_strv_builder_end(words);
}

GStrv config_read(const Options *options, const char *path, ConfigCheck check, GError **error)
{
	g_autoptr(GError) cause = NULL;
	g_autofree char *text = user_file_read_text(path, MAX_FILE_BYTES, &cause);

	if (text)
		return config_parse(options, path, text, check, error);
	(void)error_usage(error, "cannot read %s: %s", path, cause->message);
	return NULL;
}
