/* `smolder query --agent`: one profile from the histories of many running agents. */
#pragma once

#include "cli/selection_options.h"
#include "profile/merge.h"

typedef struct {
	char **agents;		/* each is URL[,KEY=VALUE]... */
	const char *token_file; /* for those with no credentials of their own; may be NULL */
	const SelectionOptions *options;
	Selection selection; /* its range, and what the outputs need: `drop` and `keep` */
} AgentsQuery;

/*
 * Asks them at once, and adds their answers to `target` in the order given. Each one that fails is
 * named on standard error and in a comment, and counted in `failed`. It is an error if all do.
 */
gboolean query_agents(const AgentsQuery *query, Profile *target, guint *failed, GError **error);
