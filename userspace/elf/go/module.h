/* Finds Go's function table in a file, and the runtime's `moduledata` that completes it. */
#pragma once

#include "elf/image.h"

/* Named for the first release that has it. Each has a magic number of its own. */
typedef enum {
	GO_1_2,
	GO_1_16,
	GO_1_18,
	GO_1_20,
} GoFormat;

/* How many words of `moduledata` are read. */
#define GO_MODULE_WORDS 56

typedef struct {
	GoFormat format;
	guint quantum; /* the size of the smallest instruction */
	guint32 count;
	guint64 text; /* the address that functions' entries count from */
	Cursor names, files, runs;
	Cursor units; /* offsets into `files` */
	Cursor entries, records;
	guint64 words[GO_MODULE_WORDS]; /* from Go 1.18 on */
} GoModule;

gboolean go_module_find(const Image *image, GoModule *module);
/* Whether Go's linker has been at work on the file, whatever the layout of its table. */
gboolean go_module_is_expected(const Image *image);
