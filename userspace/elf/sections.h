/*
 * Readies a file's DWARF sections for libdw, which would inflate all that it knows as it starts, at
 * a third of libdeflate's speed, and cannot read those packed with zstd.
 */
#pragma once

#include "elf/image.h"

/*
 * Hides the sections that names do not need, and inflates the others into memory from g_malloc(),
 * which is added to `buffers`. `room` is how much of that there may be, and goes down.
 */
Cause sections_prepare(Image *image, GPtrArray *buffers, gsize *room);
/* How much memory that would take. `image` may be NULL. */
guint64 sections_inflated_size(const Image *image);
