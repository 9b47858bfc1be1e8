/*
 * Readies a file's DWARF sections for libdw, which would inflate all that it knows as it starts, at
 * a third of libdeflate's speed, and cannot read those packed with zstd.
 */
#pragma once

#include "elf/image.h"

/* Where inflated sections go. */
typedef struct {
	int scratch;  /* a file that they are appended to and mapped from, or -1 for memory */
	guint64 room; /* how many more bytes there may be */
	GSList *blocks;
} Inflation;

void inflation_clear(Inflation *inflation);
/* Gives the mapped pages back; they return when they are next read. */
void inflation_trim(const Inflation *inflation);

/* Hides the sections that names do not need, and inflates the others. */
Cause sections_prepare(Image *image, Inflation *inflation);
/* How many bytes that would take. `image` may be NULL. */
guint64 sections_inflated_size(const Image *image);
/* The bytes of the last section with this name, once they are prepared. */
Cursor sections_bytes(const Image *image, const char *name);

/* Has libdw read these bytes as the section's. They must outlast its use. */
gboolean section_replace_bytes(Elf_Scn *section, const void *bytes, gsize size);
