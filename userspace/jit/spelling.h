/* Takes apart the names that runtimes give their code, so that a function's versions merge. */
#pragma once

#include <glib.h>

#include "profile/profile.h"

typedef struct {
	const char *function;
	const char *file; /* "" if unknown */
	guint32 line;
	guint16 kind, flags; /* FrameKind and FrameFlags */
} JitName;

/* The result points into `text`, which is changed. An unknown spelling is kept as it is. */
JitName jit_spelling_parse(char *text);
