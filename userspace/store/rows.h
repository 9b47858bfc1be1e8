/* Reads a file's windows in turn, builds its dictionary on the way, and steps over damage. */
#pragma once

#include "store/file.h"

typedef struct {
	Dictionary *dictionary;
	guint64 after;	/* the last window that was read or passed over */
	guint damaged;	/* how many windows were passed over */
	GError *damage; /* why the first of them was */
} Rows;

Rows rows_of(const StoreFile *file);
void rows_clear(Rows *rows);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Rows, rows_clear)

/*
 * As store_file_read(), for the next window; `file` may have been opened anew. A damaged window
 * comes without its samples. After an error the dictionary is of no use.
 */
gboolean rows_next(Rows *rows, StoreFile *file, guint parts, const Selection *selection,
		   PackedWindow *row, GError **error);

/* Counts a window as damaged whose checksums were right. */
void rows_note_malformed(Rows *rows, const StoreFile *file);
