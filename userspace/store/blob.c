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

static GBytes *compress(const GString *bytes, const GArray *breaks)
{
	ZSTD_CCtx *zstd = ZSTD_createCCtx();
	gsize room = ZSTD_compressBound(bytes->len) + 16 * (gsize)breaks->len;
	ZSTD_outBuffer out = {g_malloc(room), room, 0};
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
	if (!failed)
		return g_bytes_new_take(out.dst, out.pos);
	g_free(out.dst);
	return NULL;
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

GBytes *blob_unpack(ZSTD_DCtx *zstd, GBytes *blob)
{
	gsize packed_size;
	const void *packed = g_bytes_get_data(blob, &packed_size);
	guint64 size = ZSTD_getFrameContentSize(packed, packed_size);

	/* zstd's codes for an unknown size and for an error are huge too. */
	if (size > BLOB_MAX_BYTES)
		return NULL;

	g_autofree void *bytes = g_malloc(size);

	if (ZSTD_decompressDCtx(zstd, bytes, size, packed, packed_size) != size)
		return NULL;
	return g_bytes_new_take(g_steal_pointer(&bytes), size);
}

Column column_read(Cursor *cursor, guint32 length)
{
	guint8 width = cursor_u8(cursor);

	if (width > sizeof(guint64))
		cursor_fail(cursor);

	const guint8 *planes = cursor_bytes(cursor, (guint64)width * length);

	return (Column){planes, length, planes ? width : 0};
}
