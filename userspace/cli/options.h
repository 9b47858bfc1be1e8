/* Parsing a verb's arguments. */
#pragma once

#include <glib.h>

#define OPTIONS_MAX_LISTS 6

typedef struct {
	const char *synopsis; /* follows "smolder VERB [OPTION...]" in the help */
	const char *summary;
	const char *examples; /* ends the help; may be NULL */
	/* Each list ends with G_OPTION_ENTRY_NULL. Take paths as G_OPTION_ARG_FILENAME. */
	const GOptionEntry *entries[OPTIONS_MAX_LISTS];
	/* Gets a new list of the words that are no options. If NULL, such a word is an error. */
	GStrv *operands;
	/*
	 * Gets the untouched words after "--", as a pointer into argv, or NULL if there is no "--".
	 * If this is NULL, those words are operands.
	 */
	char ***command;
} Options;

/* Leaves argv as it is. Errors are of usage. With --help it prints the help and exits. */
gboolean options_parse(const Options *options, char **argv, GError **error);
