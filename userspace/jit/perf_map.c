/* A perf map has lines of "START SIZE name", with the numbers in hex. */
#include "jit/scan.h"

static gboolean is_blank(guint8 byte)
{
	return byte == ' ' || byte == '\t' || byte == '\r';
}

/* A writer that keeps its place after the file is truncated leaves NULs before its next line. */
static void skip_blanks(Cursor *line)
{
	while (line->at < line->end && (is_blank(*line->at) || !*line->at))
		line->at++;
}

/* A number and the blanks after it. This is the inner loop of a scan, and strtoull() is slow. */
static guint64 read_hex(Cursor *line)
{
	guint64 value = 0;

	if (cursor_left(line) > 2 && line->at[0] == '0' && (line->at[1] | 0x20) == 'x')
		line->at += 2;

	const guint8 *first = line->at, *at = first;

	for (; at < line->end && g_ascii_isxdigit(*at) && !(value >> 60); at++)
		value = value << 4 | ((*at & 15) + (*at >> 6) * 9);
	line->at = at;
	if (at == first || at == line->end || !is_blank(*at))
		cursor_fail(line);
	skip_blanks(line);
	return value;
}

/* JIT_SCAN_END for a line that says nothing. */
static JitScan parse_line(Cursor line, guint64 offset, JitRecord *record)
{
	if (offset == 0 && cursor_left(&line) >= 3 && memcmp(line.at, "\xef\xbb\xbf", 3) == 0)
		line.at += 3;
	skip_blanks(&line);
	while (line.end > line.at && is_blank(line.end[-1]))
		line.end--;
	if (!cursor_left(&line))
		return JIT_SCAN_END;
	*record = (JitRecord){.offset = offset};
	record->start = read_hex(&line);
	record->size = read_hex(&line);
	record->name = offset + cursor_offset(&line);
	record->name_limit = cursor_left(&line);
	if (line.failed || !record->name_limit)
		return JIT_SCAN_BAD;
	if (!record->size)
		return JIT_SCAN_END;
	return jit_range_is_valid(record->start, record->size) ? JIT_SCAN_RECORD : JIT_SCAN_BAD;
}

/* The line at `offset`, without its newline; failed if none comes within the limit. */
static Cursor find_line(JitWindow *window, guint64 offset)
{
	for (gsize size = 1;; size = JIT_MAX_RECORD) {
		Cursor bytes = jit_window_at(window, offset, size);
		const guint8 *end = memchr(bytes.at, '\n', cursor_left(&bytes));

		if (!end && size == 1) {
			bytes = jit_window_at(window, offset, cursor_left(&bytes) + 1);
			end = memchr(bytes.at, '\n', cursor_left(&bytes));
		}
		if (end || size > 1)
			return cursor_slice(&bytes, end ? (guint64)(end - bytes.at) : G_MAXUINT64);
	}
}

JitScan perf_map_next(JitWindow *window, guint64 *offset, JitRecord *record)
{
	JitScan result = JIT_SCAN_END;

	while (result == JIT_SCAN_END) {
		Cursor line = find_line(window, *offset);

		if (line.failed && *offset + JIT_MAX_RECORD > window->file_size)
			return JIT_SCAN_END;
		if (line.failed) {
			*offset += JIT_MAX_RECORD;
			return JIT_SCAN_BAD;
		}
		result = parse_line(line, *offset, record);
		*offset += cursor_left(&line) + 1;
	}
	return result;
}

JitCode *perf_map_load(JitWindow *window, const JitRecord *record)
{
	Cursor name = jit_window_at(window, record->name, record->name_limit);

	if (cursor_left(&name) < record->name_limit)
		return NULL;
	return jit_code_new(record->start, record->size, (const char *)name.at, record->name_limit);
}
