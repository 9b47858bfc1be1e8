#include "elf/split_tables.h"

#include <dwarf.h>

/* The header of a 32-bit .debug_rnglists, after which its table of offsets starts. */
#define RANGE_LISTS_HEADER 12

/* The row of a unit in a package's hash table, from 1; or 0. */
static guint32 find_row(Cursor ids, Cursor rows, guint32 slots, guint64 id)
{
	guint32 slot = id & (slots - 1);

	for (guint32 tries = 0; tries < slots && !ids.failed; tries++) {
		cursor_seek(&ids, slot * 8ULL);
		cursor_seek(&rows, slot * 4ULL);

		guint32 row = cursor_u32(&rows);

		if (!row || cursor_u64(&ids) == id)
			return row;
		slot = (slot + ((id >> 32 & (slots - 1)) | 1)) & (slots - 1);
	}
	return 0;
}

Cursor package_part(Cursor index, guint64 unit_id, guint32 column, Cursor section)
{
	cursor_bytes(&index, 4); /* the version: 2 and 5 agree in all that is read here */

	guint64 row_size = cursor_u32(&index) * 4ULL, units = cursor_u32(&index);
	guint32 slots = cursor_u32(&index);
	Cursor ids = cursor_slice(&index, slots * 8ULL);
	guint32 row = find_row(ids, cursor_slice(&index, slots * 4ULL), slots, unit_id);
	Cursor columns = cursor_slice(&index, row_size);
	Cursor offsets = cursor_slice(&index, row_size * units), sizes = index;

	cursor_bytes(&offsets, (row - 1) * row_size);
	cursor_bytes(&sizes, (row - 1) * row_size);
	while (row && cursor_left(&columns)) {
		guint32 offset = cursor_u32(&offsets), size = cursor_u32(&sizes);

		if (cursor_u32(&columns) == column && cursor_bytes(&section, offset))
			return cursor_slice(&section, size);
	}
	return cursor_of(NULL, 0);
}

static guint64 indexed_address(const RangeLists *lists, Cursor *list)
{
	Cursor addresses = lists->addresses;

	cursor_bytes(&addresses, (guint32)cursor_uleb(list) * (guint64)lists->address_size);
	return cursor_uint(&addresses, lists->address_size);
}

/* Reads one entry of DWARF 4, which is a range or a new base. FALSE at the end. */
static gboolean next_old_range(const RangeLists *lists, Cursor *list, guint64 *base, Span *span)
{
	guint64 start = cursor_uint(list, lists->address_size);
	guint64 end = cursor_uint(list, lists->address_size);

	if (start == (lists->address_size == 4 ? G_MAXUINT32 : G_MAXUINT64))
		*base = end;
	else
		*span = (Span){*base + start, *base + end};
	return start || end;
}

/* Split units have no relocations, so they use only these kinds of entry. */
static gboolean next_range(const RangeLists *lists, Cursor *list, guint64 *base, Span *span)
{
	switch (cursor_u8(list)) {
	case DW_RLE_base_addressx:
		*base = indexed_address(lists, list);
		return TRUE;
	case DW_RLE_startx_endx:
		span->start = indexed_address(lists, list);
		span->end = indexed_address(lists, list);
		return TRUE;
	case DW_RLE_startx_length:
		span->start = indexed_address(lists, list);
		span->end = span->start + cursor_uleb(list);
		return TRUE;
	case DW_RLE_offset_pair:
		span->start = *base + cursor_uleb(list);
		span->end = *base + cursor_uleb(list);
		return TRUE;
	default:
		return FALSE;
	}
}

void range_list_read(const RangeLists *lists, guint32 place, gboolean is_index, NestedSpan like,
		     GArray *spans)
{
	Cursor list = lists->bytes;
	guint64 base = lists->base;

	cursor_seek(&list, is_index ? RANGE_LISTS_HEADER + place * 4ULL : place);
	if (is_index)
		cursor_seek(&list, RANGE_LISTS_HEADER + (guint64)cursor_u32(&list));
	for (like.span = (Span){0};
	     (lists->version < 5 ? next_old_range : next_range)(lists, &list, &base, &like.span);
	     like.span = (Span){0})
		spans_add(spans, like);
}
