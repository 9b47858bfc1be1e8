/* Linker names as people read them. */
#pragma once

#include <glib.h>

/* As C++ or Rust. */
static inline gboolean is_mangled(const char *name)
{
	return name[0] == '_' && (name[1] == 'Z' || name[1] == 'R');
}

/*
 * C++ without its parameters, Rust without its hashes, OCaml and Cython as in their source, and
 * neither a symbol version nor the mark of a compiler's clone, so that the clone merges with its
 * function. At most NAME_MAX_BYTES long.
 */
char *demangle(const char *name);
/* The same, but C++ has its parameters and qualifiers. */
char *demangle_with_parameters(const char *name);

/*
 * How much of a linker name is left without a clone's mark, a symbol version, or the number that
 * tells apart Rust closures or OCaml functions of one name.
 */
gsize stem_length(const char *name);

/* How much of a C name is left without `.cold`, `.isra.0` and the like. */
gsize unclone_length(const char *name);
