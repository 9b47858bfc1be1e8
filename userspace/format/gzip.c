#include "format/gzip.h"

#define ZLIB_CONST
#include <zlib.h>

#include "base/error.h"

#define GZIP_WRAPPER 16
#define CHUNK 65536

GBytes *gzip_compress(GBytes *bytes)
{
	gsize left;
	z_stream stream = {.next_in = g_bytes_get_data(bytes, &left)};
	/* Tables sized to the input: clearing zlib's usual ones would dwarf a small profile. */
	int bits = CLAMP((int)g_bit_storage(left), 10, MAX_WBITS);
	GString *out = g_string_new(NULL);
	int status = deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, bits + GZIP_WRAPPER,
				  bits - 7, Z_DEFAULT_STRATEGY);

	while (status == Z_OK) {
		guint fed = stream.avail_in ? 0 : MIN(left, CHUNK);

		left -= fed;
		stream.avail_in += fed;
		stream.avail_out = 1U << bits;
		g_string_set_size(out, stream.total_out + stream.avail_out);
		stream.next_out = (guint8 *)out->str + stream.total_out;
		status = deflate(&stream, left ? Z_NO_FLUSH : Z_FINISH);
	}
	if (status != Z_STREAM_END)
		g_error("out of memory while compressing");
	g_string_truncate(out, stream.total_out);
	deflateEnd(&stream);
	return g_string_free_to_bytes(out);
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
