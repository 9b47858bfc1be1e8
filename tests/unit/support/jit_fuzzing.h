/* What the fuzzers of perf maps and jitdumps do with their input. */
#pragma once

#include <glib.h>

/* Reads it as a file that grows, and asks for the names and rules of the code in it. */
void jit_fuzz_file(const guint8 *data, gsize size, gboolean is_dump);
