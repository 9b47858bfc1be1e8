#include "runtime/python/lines.h"

#define INSTRUCTION_SIZE 2

/* 3.9: each pair of bytes moves the position, then the line. */
static guint32 find_in_steps(Cursor *table, guint32 line, gint64 position)
{
	while (cursor_left(table) >= 2 && (position -= cursor_u8(table)) >= 0)
		line += (gint8)cursor_u8(table);
	return line;
}

/* 3.10: each pair of bytes is a range's length, and how its line differs from the last. */
static guint32 find_in_ranges(Cursor *table, guint32 line, gint64 position)
{
	while (cursor_left(table) >= 2) {
		position -= cursor_u8(table);

		guint8 change = cursor_u8(table);
		gboolean has_line = change != 0x80;

		line += has_line ? (gint8)change : 0;
		if (position < 0)
			return has_line ? line : 0;
	}
	return 0;
}

/* Six bits a byte, the low ones first, with the sign in the lowest. */
static guint32 read_change(Cursor *table)
{
	guint32 value = 0;
	guint8 byte = 0x40;

	for (guint shift = 0; byte & 0x40 && shift < 32; shift += 6) {
		byte = cursor_u8(table);
		value |= (guint32)(byte & 0x3f) << shift;
	}
	return value & 1 ? -(value >> 1) : value >> 1;
}

enum {
	FORM_SAME_LINE = 10,
	FORM_NO_COLUMNS = 13,
	FORM_LONG,
	FORM_NO_LINE
};

/* From 3.11: only an entry's first byte has the top bit, above its form and its length. */
static guint32 find_in_locations(Cursor *table, guint32 line, gint64 position)
{
	while (cursor_left(table)) {
		guint8 first = cursor_u8(table), form = first >> 3 & 15;

		if (!(first & 0x80))
			continue;
		if (form == FORM_NO_COLUMNS || form == FORM_LONG)
			line += read_change(table);
		else if (form > FORM_SAME_LINE && form < FORM_NO_COLUMNS)
			line += form - FORM_SAME_LINE;
		position -= ((first & 7) + 1) * INSTRUCTION_SIZE;
		if (position < 0)
			return form == FORM_NO_LINE ? 0 : line;
	}
	return 0;
}

guint32 python_line_at(guint minor, Cursor table, guint32 first_line, gint32 position)
{
	if (position < 0) /* it has yet to start */
		return first_line;
	if (minor == 9)
		return find_in_steps(&table, first_line, position);
	if (minor == 10)
		return find_in_ranges(&table, first_line, (gint64)position * INSTRUCTION_SIZE);
	return find_in_locations(&table, first_line, position);
}
