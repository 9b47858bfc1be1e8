/* Finds Go's function table in a file, and the runtime's `moduledata` that completes it. */
#pragma once

#include "elf/image.h"

typedef struct {
	gboolean is_before_1_20;
	guint quantum; /* the size of the smallest instruction */
	guint32 count;
	guint64 text; /* the address that functions' entries count from */
	Cursor names, units, files, runs, functions;
	Cursor function_data; /* empty if it was not found */
} GoModule;

gboolean go_module_find(const Image *image, GoModule *module);
