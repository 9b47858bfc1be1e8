/* What every writer is given. A report owns nothing. */
#pragma once

#include "profile/profile.h"

typedef struct {
	const Profile *profile;
	const Profile *base; /* if set, the report is the change from this to `profile` */
	const char *title;   /* may be NULL; never a command line */
	const char
		*sample_type; /* the measure to show where there is room for one; NULL: the usual */
} Report;
