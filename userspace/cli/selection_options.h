/* The flags that select samples, which are the same under `record`, `view` and `query`. */
#pragma once

#include "format/stack_filter.h"
#include "profile/matcher.h"

/* Starts as zeroes. */
typedef struct {
	char *from, *to;
	char **match;
	StackFilterText stacks;
	/* Once resolved: */
	Matchers *matchers; /* NULL without --match */
	StackFilter *filter;
} SelectionOptions;

void selection_options_clear(SelectionOptions *options);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(SelectionOptions, selection_options_clear)

/* A new list for Options.entries. */
GOptionEntry *selection_options_entries(SelectionOptions *options);
/* Finds every mistake that can be found without a profile. */
gboolean selection_options_resolve(SelectionOptions *options, GError **error);

gboolean selection_options_are_given(const SelectionOptions *options);
/* Whether the profile to select from has to be PROFILE_TIMED. */
gboolean selection_options_need_times(const SelectionOptions *options);

/*
 * Replaces a recording with what is selected of it. `+1s` counts from its start, and `-1s` from its
 * end.
 */
gboolean selection_options_apply(const SelectionOptions *options, Profile **recording,
				 GError **error);
