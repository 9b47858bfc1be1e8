/* The bytes of one stored value: numbers, strings and columns in a checksummed zstd frame. Since
 * format 2, four bytes follow it by which one flipped bit is found and mended. */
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
GBytes *blob_unpack(ZSTD_DCtx *zstd, GBytes *blob, guint version);

/* On the bytes of an unpacked blob, which may be NULL. */
Cursor blob_cursor(GBytes *bytes);

/* A number that fails the cursor, and reads as 0, unless it is below `limit`. */
static inline guint32 blob_read_below(Cursor *cursor, guint64 limit)
{
	gboolean is_short = cursor->at < cursor->end && *cursor->at < 0x80;
	guint64 value = is_short ? *cursor->at++ : cursor_uleb(cursor);

	if (value >= limit)
		cursor_fail(cursor);
	return cursor->failed ? 0 : value;
}

/* Reads `stored` numbers, and keeps the first `known`: a newer writer may have added some. */
void blob_read_fields(Cursor *cursor, guint64 stored, guint64 *fields, guint known);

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

/* The low 32 bits of `count` values from `first` on: much quicker than one at a time. */
void column_copy(const Column *column, guint32 first, guint32 count, guint32 *values);

/* Gives a small difference of either sign a small code. Differences wrap, so any value is kept. */
static inline guint64 zigzag(guint64 difference)
{
	return difference << 1 ^ -(difference >> 63);
}

static inline guint64 unzigzag(guint64 code)
{
	return code >> 1 ^ -(code & 1);
}
