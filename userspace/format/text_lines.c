#include "format/text_lines.h"

#include <string.h>

#include "base/user_file.h"

/* The index of the next `byte` from `start` on, or `size`. */
static gsize find(const char *data, gsize start, gsize size, char byte)
{
	const char *found = memchr(data + start, byte, size - start);

	return found ? (gsize)(found - data) : size;
}

gboolean text_lines_read(GBytes *bytes, LineReader read_line, void *reader, GError **error)
{
	g_autoptr(GString) line = g_string_new(NULL);
	gsize size, newline = 0;
	const char *data = g_bytes_get_data(bytes, &size);

	for (gsize start = 0, end, number = 1; start < size; start = end + 1, number++) {
		if (newline <= start)
			newline = find(data, start, size, '\n');
		end = find(data, start, newline, '\r');
		g_string_append_len(g_string_truncate(line, 0), data + start,
				    (gssize)(end - start));

		/* Joined files have a byte order mark in the middle. */
		gsize mark = strncmp(line->str, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK))
				     ? 0
				     : strlen(BYTE_ORDER_MARK);

		if (!read_line(reader, g_strchomp(line->str + mark), error)) {
			g_prefix_error(error, "line %zu: ", number);
			return FALSE;
		}
		if (end + 1 == newline)
			end++;
	}
	return TRUE;
}
