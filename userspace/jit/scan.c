#include "jit/scan.h"

#include <unistd.h>

#define READ_SIZE (64 * 1024U)

JitWindow jit_window_of(int fd, guint64 file_size)
{
	return (JitWindow){fd, file_size, 0, g_byte_array_new()};
}

void jit_window_clear(JitWindow *window)
{
	g_clear_pointer(&window->bytes, g_byte_array_unref);
}

Cursor jit_window_at(JitWindow *window, guint64 offset, gsize size)
{
	if (offset >= window->file_size)
		return cursor_of(NULL, 0);

	guint64 left = window->file_size - offset;
	GByteArray *bytes = window->bytes;

	if (offset < window->offset || offset + MIN(size, left) > window->offset + bytes->len) {
		g_byte_array_set_size(bytes, MIN(MAX(size, READ_SIZE), left));

		ssize_t got = pread(window->fd, bytes->data, bytes->len, (off_t)offset);

		if (got < (ssize_t)bytes->len) {
			g_byte_array_set_size(bytes, MAX(got, 0));
			window->file_size = offset + bytes->len;
		}
		window->offset = offset;
	}
	return cursor_of(bytes->data + (offset - window->offset),
			 bytes->len - (offset - window->offset));
}
