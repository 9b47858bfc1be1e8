/* Linker names as people read them. */
#pragma once

#include <glib.h>

/*
 * C++ without its parameters, Rust without its hashes, and neither a symbol version nor the mark of
 * a compiler's clone, so that the clone merges with its function. At most NAME_MAX_BYTES long.
 */
char *demangle(const char *name);

/* How much of a C name is left without `.cold`, `.isra.0` and the like. */
gsize unclone_length(const char *name);
