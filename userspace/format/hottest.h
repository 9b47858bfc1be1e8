/* The functions that a profile spent most in. */
#pragma once

#include "format/call_tree.h"

typedef struct {
	const char *name;
	const char *place; /* the binary or, for a language's function, the source file; or "" */
	FrameKind kind;
	gint64 self;  /* the weight of the samples that it owns, by the rule of format/owners.h */
	gint64 total; /* with it anywhere: a recursive function counts once a sample */
	char *where;  /* what to show after the name: see spelling_of_place(). The array owns it */
} HotFunction;

/*
 * HotFunctions for one event, by falling self and then total. The strings are the profile's. `sum`
 * gets the weight of all the event's samples. Names may hold control characters.
 */
GArray *hottest_functions(const Profile *profile, guint32 event, gint64 *sum);
/* The same, with a row for each source line. */
GArray *hottest_lines(const Profile *profile, guint32 event, gint64 *sum);
