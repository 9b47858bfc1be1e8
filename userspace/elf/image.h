/* An ELF file in memory: its segments and sections. All of it is checked. */
#pragma once

#include <gelf.h>

#include "base/cursor.h"
#include "elf/cause.h"
#include "elf/facts.h"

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

static inline guint64 span_size(Span span)
{
	return span.end - span.start;
}

/* The part of a loadable segment that is in the file. */
typedef struct {
	Span span;
	guint64 offset;
	gboolean executable;
} Segment;

static inline guint64 segment_offset(const Segment *segment, guint64 address)
{
	return address - segment->span.start + segment->offset;
}

static inline guint64 segment_address(const Segment *segment, guint64 offset)
{
	return offset - segment->offset + segment->span.start;
}

#define IMAGE_SEGMENTS_MAX 64

typedef struct {
	Elf *elf;
	GElf_Ehdr header;
	guint8 *bytes;
	gsize size;
	gboolean mapped;
	char *build_id;	 /* in hex; "" if it has none */
	guint16 machine; /* EM_NONE unless the file is 64-bit */
	guint64 entry;
	gboolean is_program;  /* rather than a library or a loader */
	guint64 eh_frame_hdr; /* its address, or 0 */
	guint segment_count;
	Segment segments[IMAGE_SEGMENTS_MAX]; /* in file order */
} Image;

/* Maps a file, and needs the descriptor no longer. On failure, `cause` says why. */
Image *image_map(int fd, Cause *cause);
/* Maps a file of another kind, which gets no `elf` and no segments. NULL if it is tiny. */
Image *image_map_bytes(int fd);
/* Takes over bytes from g_malloc(), even if they are not ELF. */
Image *image_take(guint8 *bytes, gsize size);
/* This process's vDSO. */
Image *image_of_vdso(void);
/* Stands for code that is in no file: one segment, without bytes. */
Image *image_of_code(guint64 address, guint64 size);
void image_free(Image *image);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Image, image_free)

/* Gives the mapped pages back; they return when they are next read. */
void image_trim(Image *image);

/* The linked address of executable bytes. */
gboolean image_address(const Image *image, guint64 offset, guint64 *address);
/* The segment that holds a linked address in the file, or NULL. */
const Segment *image_segment(const Image *image, guint64 address);
/* The executable segment that holds a file offset, or NULL. */
const Segment *image_code_segment(const Image *image, guint64 offset);
/* The bytes from an address to the end of its segment; a failed cursor if there are none. */
Cursor image_at(const Image *image, guint64 address);

/* Each is NULL without such a section with bytes in the file. The first two take a NULL image. */
Elf_Scn *image_section(const Image *image, const char *name, GElf_Shdr *header);
Elf_Scn *image_section_named(const Image *image, const char *name);
Elf_Scn *image_section_of_type(const Image *image, guint32 type);
const char *image_section_name(const Image *image, const GElf_Shdr *header);
/* A section's bytes as they are stored; none if it is NULL or lies outside the file. */
Cursor image_section_bytes(const Image *image, Elf_Scn *section);
