/*
 * The function table (pclntab) that Go leaves in every binary, stripped or not.
 * Places are linked addresses.
 */
#pragma once

#include "elf/facts.h"
#include "elf/image.h"

/* The deepest inlining that is reported. */
#define GO_FRAMES_MAX 64

typedef struct GoTable GoTable;

/* NULL if the file has no such table; that is cheap to find out. `image` must outlive the table. */
GoTable *go_table_new(const Image *image);
void go_table_free(GoTable *table);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(GoTable, go_table_free)

/* TRUE for a Go program whose table, or whose inlined calls, cannot be read. `table` may be NULL.
 */
gboolean go_layout_is_unknown(const Image *image, const GoTable *table);

/*
 * What is at an address: the innermost inlined function first, the physical function last. Returns
 * how many frames there are, which is 0 outside Go code. The strings are the file's own bytes.
 */
guint go_table_frames(const GoTable *table, guint64 address, SourceFrame frames[GO_FRAMES_MAX]);
