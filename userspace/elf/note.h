/* The notes of an ELF file. */
#pragma once

#include "base/cursor.h"

typedef struct {
	guint32 type;
	Cursor owner, content;
} Note;

/* Steps over one note. */
gboolean note_next(Cursor *notes, guint64 alignment, Note *note);
gboolean note_is(const Note *note, const char *owner, guint32 type);

/* A build id in hex, or "" if it is too long. */
char *note_hex(Cursor id);
/* NULL if these notes hold none. */
char *note_find_build_id(Cursor notes, guint64 alignment);
