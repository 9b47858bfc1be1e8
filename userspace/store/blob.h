/* The bytes of one stored value: numbers, strings and columns in a checksummed zstd frame. */
#pragma once

#include <glib.h>
#include <zstd.h>

#include "base/cursor.h"

#define BLOB_MAX_BYTES (256 << 20) /* before compression */

/* Builds one blob after another. */
typedef struct BlobWriter BlobWriter;

BlobWriter *blob_writer_new(void);
void blob_writer_free(BlobWriter *writer);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(BlobWriter, blob_writer_free)

/* For cursor_uleb() and cursor_string(). */
void blob_put(BlobWriter *writer, guint64 value);
void blob_put_string(BlobWriter *writer, const char *text);
/* For column_read(). */
void blob_put_column(BlobWriter *writer, const guint64 *values, guint32 length);
/* Says that bytes of another kind follow, which compress better by themselves. */
void blob_break(BlobWriter *writer);
/* All that was put since the last call, or NULL if that is too much. */
GBytes *blob_finish(BlobWriter *writer);

/* NULL if the bytes are damaged. */
GBytes *blob_unpack(ZSTD_DCtx *zstd, GBytes *blob);

/*
 * Numbers stored as planes: the lowest byte of each, then the next byte of each, for as many bytes
 * as the largest needs. Each plane gets its own entropy table, and a column of zeros takes no room.
 */
typedef struct {
	const guint8 *planes;
	guint32 length, width;
} Column;

Column column_read(Cursor *cursor, guint32 length);

static inline guint64 column_at(const Column *column, guint32 index)
{
	guint64 value = 0;

	for (gsize plane = column->width; plane--;)
		value = value << 8 | column->planes[plane * column->length + index];
	return value;
}

/* Gives a small difference of either sign a small code. Differences wrap, so any value is kept. */
static inline guint64 zigzag(guint64 difference)
{
	return difference << 1 ^ -(difference >> 63);
}

static inline guint64 unzigzag(guint64 code)
{
	return code >> 1 ^ -(code & 1);
}
