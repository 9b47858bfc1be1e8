#include "elf/mini_debug.h"

#include <lzma.h>

#define SECTION ".gnu_debugdata"
#define MAX_BYTES (128 << 20)

gboolean mini_debug_exists(const Image *image)
{
	return image_section_named(image, SECTION) != NULL;
}

Image *mini_debug_open(const Image *image, Cause *cause)
{
	Cursor packed = image_section_bytes(image, image_section_named(image, SECTION));
	lzma_stream stream = {.next_in = packed.at, .avail_in = cursor_left(&packed)};
	g_autofree guint8 *bytes = NULL;

	if (!stream.avail_in)
		return NULL;

	lzma_ret status = lzma_stream_decoder(&stream, MAX_BYTES, 0);

	for (gsize room = 64 << 10; status == LZMA_OK && room <= MAX_BYTES; room *= 2) {
		bytes = g_realloc(bytes, room);
		stream.next_out = bytes + stream.total_out;
		stream.avail_out = room - stream.total_out;
		status = lzma_code(&stream, LZMA_FINISH);
	}

	gsize size = stream.total_out;

	lzma_end(&stream);

	Image *inner = status == LZMA_STREAM_END ? image_take(g_steal_pointer(&bytes), size) : NULL;

	if (!inner)
		*cause = status == LZMA_OK || status == LZMA_MEMLIMIT_ERROR ? CAUSE_TOO_LARGE
									    : CAUSE_MALFORMED;
	return inner;
}
