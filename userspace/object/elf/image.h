/* An ELF file in memory: its segments and sections, and what it says of its debug files. */
#pragma once

#include <gelf.h>

#include "object/protocol.h"

/* A loadable segment. */
typedef struct {
	guint64 address, offset, size; /* `size` is that in the file */
	gboolean executable;
} Segment;

typedef struct {
	Elf *elf;
	GElf_Ehdr header;
	guint8 *bytes;
	gsize size;
	gboolean mapped;
	GArray *segments;
	char *build_id; /* in hex; "" if it has none */
} Image;

/* Maps a file, and needs the descriptor no longer. On failure, `cause` says why. */
Image *image_map(int fd, Cause *cause);
/* Takes over bytes from g_malloc(), even if they are not ELF. */
Image *image_take(guint8 *bytes, gsize size);
/* This process's vDSO. */
Image *image_of_vdso(void);
void image_free(Image *image);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Image, image_free)

/* Gives the mapped pages back; they return when they are next read. */
void image_trim(Image *image);

/* The linked address of executable bytes. */
gboolean image_address(const Image *image, guint64 offset, guint64 *address);
/* The segment that holds a linked address in the file, or NULL. */
const Segment *image_segment(const Image *image, guint64 address);

/* Each is NULL if there is no such section with bytes in the file. */
Elf_Scn *image_section_named(const Image *image, const char *name);
Elf_Scn *image_section_of_type(const Image *image, guint32 type);
const char *image_section_name(const Image *image, const GElf_Shdr *header);
/* A section's bytes as they are stored; none if it is NULL or lies outside the file. */
Cursor image_section_bytes(const Image *image, Elf_Scn *section);

gboolean image_has_dwarf(const Image *image);
/* The base name in .gnu_debuglink, or "". */
const char *image_debug_link(const Image *image, guint32 *crc);
/* The path in .gnu_debugaltlink, or NULL. The caller frees `build_id`. */
const char *image_shared_link(const Image *image, char **build_id);

typedef struct {
	guint32 type;
	Cursor owner, content;
} Note;

/* Steps over one note. */
gboolean note_next(Cursor *notes, guint64 alignment, Note *note);
gboolean note_is(const Note *note, const char *owner, guint32 type);
