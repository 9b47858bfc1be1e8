/*
 * The part of a selection that looks at stacks: focus, ignore, hide and by. Labels and times are
 * selected while merging (profile/merge.h). A filter may be shared between threads.
 */
#pragma once

#include "profile/profile.h"

/* As the user wrote them. Each list ends with NULL; any member may be NULL. */
typedef struct {
	char **focus, **ignore; /* regular expressions, of which any may match */
	char **hide;		/* lists such as "kernel,inlined" */
	char *by;		/* "function", "line" or a label's key */
} StackFilterText;

typedef struct StackFilter StackFilter;

/* Errors are of usage. */
StackFilter *stack_filter_new(const StackFilterText *text, GError **error);
void stack_filter_free(StackFilter *filter);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(StackFilter, stack_filter_free)

/* For Report.by. */
const char *stack_filter_by(const StackFilter *filter);
/* The label that becomes the root frame, `KEY=VALUE`, or NULL. For Selection.keep. */
const char *stack_filter_label(const StackFilter *filter);

/* Replaces `*profile` with what is left of it. On failure it is as it was. */
gboolean stack_filter_apply(const StackFilter *filter, Profile **profile, GError **error);
