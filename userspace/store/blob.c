#include "store/blob.h"

/* A shorter stretch does not repay the entropy table of its own that a break gives it. */
#define MIN_STRETCH 200

struct BlobWriter {
	GString *bytes;
	GArray *breaks; /* offsets, as gsize */
};

BlobWriter *blob_writer_new(void)
{
	BlobWriter *writer = g_new(BlobWriter, 1);

	writer->bytes = g_string_new(NULL);
	writer->breaks = g_array_new(FALSE, FALSE, sizeof(gsize));
	return writer;
}

void blob_writer_free(BlobWriter *writer)
{
	if (!writer)
		return;
	g_string_free(writer->bytes, TRUE);
	g_array_unref(writer->breaks);
	g_free(writer);
}

void blob_put(BlobWriter *writer, guint64 value)
{
	for (; value >= 0x80; value >>= 7)
		g_string_append_c(writer->bytes, (char)(value | 0x80));
	g_string_append_c(writer->bytes, (char)value);
}

void blob_put_string(BlobWriter *writer, const char *text)
{
	g_string_append_len(writer->bytes, text, (gssize)strlen(text) + 1);
}

void blob_break(BlobWriter *writer)
{
	GArray *breaks = writer->breaks;
	gsize last = breaks->len ? g_array_index(breaks, gsize, breaks->len - 1) : 0;

	if (writer->bytes->len - last >= MIN_STRETCH)
		g_array_append_val(breaks, writer->bytes->len);
}

void blob_put_column(BlobWriter *writer, const guint64 *values, guint32 length)
{
	guint64 all = 0;
	guint width = 0;

	for (guint32 i = 0; i < length; i++)
		all |= values[i];
	for (; all; all >>= 8)
		width++;
	blob_put(writer, width);
	for (guint plane = 0; plane < width; plane++) {
		g_string_set_size(writer->bytes, writer->bytes->len + length);

		char *bytes = writer->bytes->str + writer->bytes->len - length;

		for (guint32 i = 0; i < length; i++)
			bytes[i] = (char)(values[i] >> 8 * plane);
		blob_break(writer);
	}
}

/* The exclusive or of the numbers, from 8, of all bits that are set: a flip changes it by its own.
 */
static guint32 syndrome_of(const guint8 *bytes, gsize size)
{
	guint32 syndrome = 0;
	guint8 all = 0;

	for (gsize i = 0; i < size; i++) {
		syndrome ^= __builtin_parity(bytes[i]) * (i + 1) * 8;
		all ^= bytes[i];
	}
	for (guint bit = 0; bit < 8; bit++)
		syndrome ^= (all >> bit & 1) * bit;
	return syndrome;
}

static GBytes *compress(const GString *bytes, const GArray *breaks)
{
	ZSTD_CCtx *zstd = ZSTD_createCCtx();
	gsize room = ZSTD_compressBound(bytes->len) + 16 * (gsize)breaks->len;
	ZSTD_outBuffer out = {g_malloc(room + sizeof(guint32)), room, 0};
	ZSTD_inBuffer in = {bytes->str, 0, 0};
	gboolean failed = !zstd;

	if (zstd) {
		ZSTD_CCtx_setParameter(zstd, ZSTD_c_compressionLevel, 1);
		ZSTD_CCtx_setParameter(zstd, ZSTD_c_checksumFlag, 1);
		ZSTD_CCtx_setPledgedSrcSize(zstd, bytes->len);
	}
	for (guint i = 0; !failed && i <= breaks->len; i++) {
		gboolean last = i == breaks->len;

		in.size = last ? bytes->len : g_array_index(breaks, gsize, i);
		failed = ZSTD_compressStream2(zstd, &out, &in, last ? ZSTD_e_end : ZSTD_e_flush) !=
			 0;
	}
	ZSTD_freeCCtx(zstd);
	if (failed) {
		g_free(out.dst);
		return NULL;
	}

	guint32 syndrome = syndrome_of(out.dst, out.pos);

	memcpy((guint8 *)out.dst + out.pos, &syndrome, sizeof(syndrome));
	return g_bytes_new_take(out.dst, out.pos + sizeof(syndrome));
}

GBytes *blob_finish(BlobWriter *writer)
{
	GBytes *blob = NULL;

	if (writer->bytes->len <= BLOB_MAX_BYTES)
		blob = compress(writer->bytes, writer->breaks);
	g_string_truncate(writer->bytes, 0);
	g_array_set_size(writer->breaks, 0);
	return blob;
}

static GBytes *decompress(ZSTD_DCtx *zstd, const void *packed, gsize packed_size)
{
	guint64 size = ZSTD_getFrameContentSize(packed, packed_size);

	/* zstd's codes for an unknown size and for an error are huge too. */
	if (size > BLOB_MAX_BYTES)
		return NULL;

	g_autofree void *bytes = g_malloc(size);

	if (ZSTD_decompressDCtx(zstd, bytes, size, packed, packed_size) != size)
		return NULL;
	return g_bytes_new_take(g_steal_pointer(&bytes), size);
}

GBytes *blob_unpack(ZSTD_DCtx *zstd, GBytes *blob, guint version)
{
	Cursor cursor = blob_cursor(blob);
	gsize size = cursor_left(&cursor) - (version == 1 ? 0 : sizeof(guint32));
	const guint8 *frame = cursor_bytes(&cursor, size);
	GBytes *bytes = frame ? decompress(zstd, frame, size) : NULL;

	if (bytes || !frame || version == 1)
		return bytes;

	guint32 flipped = cursor_u32(&cursor) ^ syndrome_of(frame, size);

	if (flipped < 8 || flipped / 8 > size)
		return NULL;

	/* If more than one bit is wrong this mends nothing, and the checksum says so. */
	g_autofree guint8 *mended = g_memdup2(frame, size);

	mended[flipped / 8 - 1] ^= 1 << flipped % 8;
	return decompress(zstd, mended, size);
}

Cursor blob_cursor(GBytes *bytes)
{
	return bytes ? cursor_of(g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes))
		     : cursor_of(NULL, 0);
}

void blob_read_fields(Cursor *cursor, guint64 stored, guint64 *fields, guint known)
{
	for (guint64 i = 0; i < stored && !cursor->failed; i++) {
		guint64 value = cursor_uleb(cursor);

		if (i < known)
			fields[i] = value;
	}
}

void column_copy(const Column *column, guint32 first, guint32 count, guint32 *values)
{
	memset(values, 0, count * sizeof(*values));
	for (gsize plane = 0; plane < MIN(column->width, sizeof(*values)); plane++) {
		const guint8 *bytes = column->planes + plane * column->length + first;

		for (guint32 i = 0; i < count; i++)
			values[i] |= (guint32)bytes[i] << 8 * plane;
	}
}

Column column_read(Cursor *cursor, guint32 length)
{
	guint8 width = cursor_u8(cursor);

	if (width > sizeof(guint64))
		cursor_fail(cursor);

	const guint8 *planes = cursor_bytes(cursor, (guint64)width * length);

	return (Column){planes, length, planes ? width : 0};
}
