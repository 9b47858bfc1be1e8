#include "format/text_lines.h"

#include <string.h>

#include "base/error.h"
#include "base/user_file.h"
#include "format/read_limits.h"

#define STEP (128 << 10)

typedef struct {
	LineReader read_line;
	void *reader;
	GString *line;
	gsize number;
} Lines;

/* The index of the next `byte` from `start` on, or `size`. */
static gsize find(const char *data, gsize start, gsize size, char byte)
{
	const char *found = memchr(data + start, byte, size - start);

	return found ? (gsize)(found - data) : size;
}

static gboolean give(Lines *lines, const char *text, gsize length, GError **error)
{
	char *line =
		g_string_append_len(g_string_truncate(lines->line, 0), text, (gssize)length)->str;

	if (strlen(line) < length)
		return error_failed(error, "it holds a zero byte, which text does not");
	/* Joined files have a byte order mark in the middle. */
	if (!strncmp(line, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)))
		line += strlen(BYTE_ORDER_MARK);
	return lines->read_line(lines->reader, g_strchomp(line), error);
}

/* Gives and drops the lines in hand that are known to be complete. */
static gboolean give_held(Lines *lines, Input *input, GError **error)
{
	const char *data = input_held(input)->str;
	gsize size = input_held(input)->len, start = 0;

	for (gsize end, newline = 0; start < size; start = end + 1, lines->number++) {
		if (newline <= start)
			newline = find(data, start, size, '\n');
		end = find(data, start, newline, '\r');
		/* The last byte may be half of a line ending. */
		if (end + 1 >= size && !input_has_ended(input))
			break;
		if (!give(lines, data + start, end - start, error))
			return FALSE;
		if (end + 1 == newline)
			end++;
	}
	input_drop(input, MIN(start, size));
	return input_held(input)->len <= MAX_LINE_BYTES ||
	       error_failed(error, "it is longer than the limit of %u MiB", MAX_LINE_BYTES >> 20);
}

gboolean text_lines_read(Input *input, LineReader read_line, void *reader, GError **error)
{
	g_autoptr(GString) line = g_string_new(NULL);
	Lines lines = {read_line, reader, line, 1};

	do {
		if (!input_fill(input, 2 * input_held(input)->len + STEP, error))
			return FALSE;
		if (!give_held(&lines, input, error)) {
			g_prefix_error(error, "line %zu: ", lines.number);
			return FALSE;
		}
	} while (!input_has_ended(input));
	return TRUE;
}
