/* The --push flag, which carries all of a destination's settings: KIND=URL[,KEY=VALUE]... */
#pragma once

#include "push/push.h"

/* What the option parser fills in. Start from zeroes. */
typedef struct {
	char **specs;
	GPtrArray *destinations; /* private */
} PushOptions;

/* A new list of entries, which point into `options`. */
GOptionEntry *push_options_entries(PushOptions *options);
void push_options_clear(PushOptions *options);

/* Checks the values. Sets all of `config` but `data_dir`; it borrows from `options`. */
gboolean push_options_resolve(PushOptions *options, PushConfig *config, GError **error);
