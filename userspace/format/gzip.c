#include "format/gzip.h"

#include <libdeflate.h>
#define ZLIB_CONST
#include <zlib.h>

#include "base/error.h"

#define LEVEL 4
#define GZIP_WRAPPER 16
#define CHUNK 65536

GBytes *gzip_compress(GBytes *bytes)
{
	gsize size;
	const void *data = g_bytes_get_data(bytes, &size);
	struct libdeflate_compressor *compressor = libdeflate_alloc_compressor(LEVEL);

	if (!compressor)
		g_error("out of memory while compressing");

	gsize room = libdeflate_gzip_compress_bound(compressor, size);
	void *out = g_malloc(room);
	gsize length = libdeflate_gzip_compress(compressor, data ?: "", size, out, room);

	libdeflate_free_compressor(compressor);
	return g_bytes_new_take(g_realloc(out, length), length);
}

gboolean gzip_has_magic(GBytes *bytes)
{
	gsize size;
	const guint8 *data = g_bytes_get_data(bytes, &size);

	return size >= 2 && data[0] == 0x1f && data[1] == 0x8b;
}

GBytes *gzip_expand(GBytes *bytes, gsize limit, GError **error)
{
	z_stream stream = {.next_in = g_bytes_get_data(bytes, NULL),
			   .avail_in = MIN(g_bytes_get_size(bytes), G_MAXUINT)};
	g_autoptr(GString) out = g_string_new(NULL);
	int status = inflateInit2(&stream, MAX_WBITS + GZIP_WRAPPER);

	while (status == Z_OK && out->len <= limit) {
		guint8 chunk[CHUNK];

		stream.next_out = chunk;
		stream.avail_out = CHUNK;
		status = inflate(&stream, Z_NO_FLUSH);
		g_string_append_len(out, (char *)chunk, CHUNK - stream.avail_out);
		/* `cat a.gz b.gz` is a valid file. */
		if (status == Z_STREAM_END && stream.avail_in)
			status = inflateReset(&stream);
	}
	inflateEnd(&stream);
	if (out->len > limit)
		(void)error_failed(error, "it expands past the limit of %zu MiB", limit >> 20);
	else if (status != Z_STREAM_END)
		(void)error_failed(error, "its gzip data is %s",
				   status == Z_BUF_ERROR ? "cut short" : "damaged");
	else
		return g_string_free_to_bytes(g_steal_pointer(&out));
	return NULL;
}
