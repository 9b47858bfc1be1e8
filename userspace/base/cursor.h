/*
 * The bounds-checked reader for all foreign bytes, which are little-endian. A read past the end
 * yields zero and sets `failed`, which stays set: parse a record, then check once.
 */
#pragma once

#include <glib.h>
#include <string.h>

typedef struct {
	const guint8 *start, *at, *end;
	gboolean failed;
} Cursor;

static inline Cursor cursor_of(const void *data, gsize size)
{
	const guint8 *start = data ? data : (const guint8 *)"";

	return (Cursor){start, start, start + size, FALSE};
}

static inline gsize cursor_left(const Cursor *cursor)
{
	return cursor->end - cursor->at;
}

static inline gsize cursor_offset(const Cursor *cursor)
{
	return cursor->at - cursor->start;
}

static inline void cursor_fail(Cursor *cursor)
{
	cursor->failed = TRUE;
	cursor->at = cursor->end;
}

/* Steps over `size` bytes and returns them, or NULL. */
static inline const guint8 *cursor_bytes(Cursor *cursor, guint64 size)
{
	if (cursor->failed || size > cursor_left(cursor)) {
		cursor_fail(cursor);
		return NULL;
	}
	cursor->at += size;
	return cursor->at - size;
}

static inline void cursor_seek(Cursor *cursor, guint64 offset)
{
	cursor->at = cursor->start;
	cursor_bytes(cursor, offset);
}

/* Steps over `size` bytes and returns a cursor confined to them. */
static inline Cursor cursor_slice(Cursor *cursor, guint64 size)
{
	const guint8 *bytes = cursor_bytes(cursor, size);
	Cursor slice = cursor_of(bytes, bytes ? size : 0);

	slice.failed = !bytes;
	return slice;
}

/* An unsigned number of up to 8 bytes. */
static inline guint64 cursor_uint(Cursor *cursor, gsize size)
{
	guint64 value = 0;
	const guint8 *bytes = cursor_bytes(cursor, size <= sizeof(value) ? size : G_MAXUINT64);

	if (bytes)
		memcpy(&value, bytes, MIN(size, sizeof(value)));
	return value;
}

#define cursor_u8(cursor) ((guint8)cursor_uint(cursor, 1))
#define cursor_u16(cursor) ((guint16)cursor_uint(cursor, 2))
#define cursor_u32(cursor) ((guint32)cursor_uint(cursor, 4))
#define cursor_u64(cursor) cursor_uint(cursor, 8)

static inline guint64 cursor_leb(Cursor *cursor, gboolean is_signed)
{
	guint64 value = 0;

	for (guint shift = 0; shift < 64; shift += 7) {
		guint8 byte = cursor_u8(cursor);

		value |= (guint64)(byte & 0x7f) << shift;
		if (byte & 0x80)
			continue;
		if (is_signed && (byte & 0x40) && shift < 57)
			value |= G_MAXUINT64 << (shift + 7);
		return value;
	}
	cursor_fail(cursor);
	return 0;
}

#define cursor_uleb(cursor) cursor_leb(cursor, FALSE)
#define cursor_sleb(cursor) ((gint64)cursor_leb(cursor, TRUE))

/* A NUL-terminated string, or "" on failure. */
static inline const char *cursor_string(Cursor *cursor)
{
	const guint8 *nul = memchr(cursor->at, 0, cursor_left(cursor));

	if (!nul || cursor->failed) {
		cursor_fail(cursor);
		return "";
	}
	return (const char *)cursor_bytes(cursor, nul - cursor->at + 1);
}
