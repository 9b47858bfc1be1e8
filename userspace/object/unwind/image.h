/* An ELF file as it lies in memory: its bytes by linked address. All of it is checked. */
#pragma once

#include <gelf.h>
#include <glib.h>

#include "base/cursor.h"

/* Linked addresses; `end` is excluded. */
typedef struct {
	guint64 start, end;
} Span;

static inline gboolean span_has(Span span, guint64 address)
{
	return address >= span.start && address < span.end;
}

/* Empty, with `start >= end`, if they do not meet. */
static inline Span span_common(Span a, Span b)
{
	return (Span){MAX(a.start, b.start), MIN(a.end, b.end)};
}

typedef struct {
	Span span;
	guint64 offset;
	gboolean executable;
} Segment;

#define IMAGE_SEGMENTS_MAX 64

typedef struct {
	Elf *elf;
	Cursor file;
	guint16 machine; /* EM_NONE unless the file is 64-bit and little-endian */
	guint64 entry;
	gboolean is_program;  /* rather than a library or a loader */
	guint64 eh_frame_hdr; /* its address, or 0 */
	guint segment_count;
	Segment segments[IMAGE_SEGMENTS_MAX]; /* in file order */
} Image;

void image_init(Image *image, Elf *elf);
/* The bytes from an address to the end of its segment; a failed cursor if there are none. */
Cursor image_at(const Image *image, guint64 address);
/* The executable segment that holds a file offset, or NULL. */
const Segment *image_code_segment(const Image *image, guint64 offset);
/* The section of that name, if it has contents. `elf` may be NULL. */
Elf_Scn *image_section(Elf *elf, const char *name, GElf_Shdr *header);
