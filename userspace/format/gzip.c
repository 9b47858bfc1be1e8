#include "format/gzip.h"

#include <libdeflate.h>

#define LEVEL 4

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
