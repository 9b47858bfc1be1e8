/* What a reader learns once for each file of its runtime, and not for each process. */
#pragma once

#include "runtime/runtime.h"

/* Looks up exported symbols, of which those that are missing are left zero. */
Attach runtime_find_symbols(Object *object, const char *const *names, guint count, Symbol *symbols);

typedef Attach (*BuildReader)(const RuntimeSubject *subject, void *build, GError **error);

/*
 * Fills in `size` bytes, by `read` unless an earlier process ran the same file. A short-lived
 * process of a known build is thus never read.
 */
Attach runtime_find_build(const RuntimeSubject *subject, BuildReader read, void *build, gsize size,
			  GError **error);
/* Keeps what a process has added to that, for the next one. */
void runtime_revise_build(const RuntimeSubject *subject, const void *build, gsize size);
