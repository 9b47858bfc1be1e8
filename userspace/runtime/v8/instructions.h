/* What the reader looks for in V8's machine code, on this CPU. */
#pragma once

#include "base/cursor.h"

/* Whether a function of WebAssembly builds a frame on all of its paths. */
gboolean v8_starts_with_frame(Cursor code);
/* Whether a conditional branch, by which Maglev leaves a failed check, ends at `end`. */
gboolean v8_ends_in_branch(const GByteArray *code, guint32 end, guint32 *target);
