/* The functions that a profile spent most in. */
#pragma once

#include "profile/profile.h"

typedef struct {
	const char *name;
	const char *place; /* the binary or, for a language's function, the source file; or "" */
	FrameKind kind;
	gint64 self;  /* the weight of samples with this function as their leaf */
	gint64 total; /* with it anywhere: a recursive function counts once a sample */
} HotFunction;

/*
 * HotFunctions for one event, by falling self and then total. The strings are the profile's. `sum`
 * gets the weight of all the event's samples. Names may hold control characters.
 */
GArray *hottest_functions(const Profile *profile, guint32 event, gint64 *sum);
/* The same, with the kernel's time given to the function that entered it, where there is one. */
GArray *hottest_callers_of_kernel(const Profile *profile, guint32 event, gint64 *sum);
