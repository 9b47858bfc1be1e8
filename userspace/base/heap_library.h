/* The heap sampler that a command is started with: see preload/sampler.h. */
#pragma once

#include <glib.h>

#define HEAP_LIBRARY "libsmolder-heap.so"

/* Its absolute path: beside our program, as in a build, or where `make install` puts it. */
char *heap_library_find(GError **error);
