#include "cli/options.h"

#include <string.h>

#include "base/error.h"

/* The entry for a word such as "-o", "-F99" or "--output", if it takes a value. */
static const GOptionEntry *entry_with_value(const Options *options, const char *word)
{
	if (word[0] != '-' || !word[1])
		return NULL;
	for (guint i = 0; i < OPTIONS_MAX_LISTS; i++)
		for (const GOptionEntry *entry = options->entries[i]; entry && entry->long_name;
		     entry++)
			if (entry->arg != G_OPTION_ARG_NONE &&
			    !(entry->flags & G_OPTION_FLAG_NO_ARG) &&
			    (word[1] == '-' ? g_str_equal(word + 2, entry->long_name)
					    : word[1] == entry->short_name))
				return entry;
	return NULL;
}

/* A copy of the words before `end`, with "-F99" split in two: perf takes it, GOption does not. */
static GStrv split_values(const Options *options, char **argv, char **end)
{
	g_autoptr(GStrvBuilder) words = g_strv_builder_new();

	for (char **at = argv; at < end; at++) {
		const GOptionEntry *entry = entry_with_value(options, *at);

		if (entry && (*at)[1] != '-' && (*at)[2]) {
			g_strv_builder_add_many(words, (char[]){'-', entry->short_name, '\0'},
						*at + 2, NULL);
			continue;
		}
		g_strv_builder_add(words, *at);
		if (entry && at + 1 < end)
			g_strv_builder_add(words, *++at);
	}
	return g_strv_builder_end(words);
}

gboolean options_parse(const Options *options, char **argv, GError **error)
{
	g_autoptr(GOptionContext) context = g_option_context_new(options->synopsis);
	g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
	g_autoptr(GError) cause = NULL;
	char **end = argv;

	while (*end && !g_str_equal(*end, "--"))
		end++;

	g_auto(GStrv) words = split_values(options, argv, end);
	const char *hint = options->command && !*end ? "; a command goes after `--`" : "";

	g_option_context_set_summary(context, options->summary);
	g_option_context_set_description(context, options->examples);
	for (guint i = 0; i < OPTIONS_MAX_LISTS; i++)
		if (options->entries[i])
			g_option_context_add_main_entries(context, options->entries[i], NULL);
	if (!g_option_context_parse_strv(context, &words, &cause))
		return error_usage(error, "%s%s (see `smolder %s --help`)", cause->message,
				   cause->code == G_OPTION_ERROR_UNKNOWN_OPTION ? hint : "",
				   argv[0]);

	g_strv_builder_addv(builder, (const char **)words + 1);
	if (options->command)
		*options->command = *end ? end + 1 : NULL;
	else if (*end)
		g_strv_builder_addv(builder, (const char **)end + 1);

	g_auto(GStrv) operands = g_strv_builder_end(builder);

	if (options->operands)
		*options->operands = g_steal_pointer(&operands);
	else if (operands[0])
		return error_usage(error, "\"%s\" is not an option%s (see `smolder %s --help`)",
				   operands[0], hint, argv[0]);
	return TRUE;
}
