#include "runtime/v8/heap.h"

#define ARRAY_LENGTH 8
#define ARRAY_START 16
#define MAX_BYTES (4U << 20)
#define MAX_TEXT 1024
#define MAX_STRING_PIECES 256

/* A string's type is a set of bits, which has been the same in every version. */
#define FIRST_NONSTRING_TYPE 128
#define STRING_SHAPE 7
#define STRING_ONE_BYTE 8
#define STRING_UNCACHED 16
enum {
	SEQUENTIAL = 0,
	CONS = 1,
	EXTERNAL = 2,
	SLICED = 3,
	THIN = 5
};
#define STRING_FIRST 16
#define STRING_SECOND 24

guint64 v8_field(V8Heap *heap, guint64 object, guint64 offset)
{
	return V8_IS_POINTER(object) ? memory_peek(&heap->snapshot.memory, object - 1 + offset, 8)
				     : 0;
}

guint32 v8_type_by_map(V8Heap *heap, guint64 map)
{
	__typeof__(heap->maps[0]) *known = &heap->maps[map % V8_KNOWN_MAPS];

	if (!V8_IS_POINTER(map))
		return V8_NO_TYPE;
	if (known->map != map) {
		guint16 type;

		if (!memory_read(&heap->snapshot.memory, map - 1 + V8_MAP_TYPE, &type,
				 sizeof(type)))
			return V8_NO_TYPE;
		known->map = map;
		known->type = type;
	}
	return known->type;
}

guint64 v8_follow(V8Heap *heap, guint64 object)
{
	guint64 map = v8_field(heap, object, 0);

	/* The old copy has the new address for a map. */
	return map && map % 8 == 0 ? map + 1 : object;
}

guint32 v8_type(V8Heap *heap, guint64 object)
{
	return v8_type_by_map(heap, v8_field(heap, v8_follow(heap, object), 0));
}

guint32 v8_length(V8Heap *heap, guint64 array)
{
	return V8_SMI(v8_field(heap, array, ARRAY_LENGTH));
}

guint64 v8_element(V8Heap *heap, guint64 array, guint32 index)
{
	return index < v8_length(heap, array)
		       ? v8_field(heap, array, ARRAY_START + index * 8ULL) & ~2ULL
		       : 0;
}

GByteArray *v8_memory(V8Heap *heap, guint64 address, gsize size)
{
	GByteArray *bytes = g_byte_array_new();

	if (size && size <= MAX_BYTES) {
		g_byte_array_unref(bytes);
		bytes = g_byte_array_new_take(g_malloc(size), size);
		if (!memory_read(&heap->snapshot.memory, address, bytes->data, size))
			g_byte_array_set_size(bytes, 0);
	}
	return bytes;
}

GByteArray *v8_byte_array(V8Heap *heap, guint64 array)
{
	return v8_memory(heap, array - 1 + ARRAY_START, v8_length(heap, array));
}

gint64 v8_string_length(V8Heap *heap, guint64 string)
{
	return v8_type(heap, string) < FIRST_NONSTRING_TYPE ? (gint64)v8_length(heap, string) : -1;
}

typedef struct {
	guint64 string;
	guint32 from, count;
	gunichar2 *units;
} StringPart;

static gboolean read_units(V8Heap *heap, guint64 start, guint32 type, const StringPart *piece)
{
	if (!(type & STRING_ONE_BYTE))
		return memory_read(&heap->snapshot.memory, start + piece->from * 2ULL, piece->units,
				   piece->count * 2ULL);

	g_autoptr(GByteArray) bytes = v8_memory(heap, start + piece->from, piece->count);
	const guint8 *narrow = bytes->data;

	for (guint i = 0, count = bytes->len; i < count; i++)
		piece->units[i] = narrow[i];
	return bytes->len == piece->count;
}

/* Reads a piece, or adds the pieces that it is made of to `rest`. */
static gboolean read_piece(V8Heap *heap, StringPart piece, GArray *rest)
{
	guint32 type = v8_type(heap, piece.string);

	if (type >= FIRST_NONSTRING_TYPE ||
	    (guint64)piece.from + piece.count > v8_length(heap, piece.string))
		return FALSE;
	if ((type & STRING_SHAPE) == SEQUENTIAL)
		return read_units(heap, piece.string - 1 + STRING_FIRST, type, &piece);

	guint64 first = v8_field(heap, piece.string, STRING_FIRST);
	guint64 second = v8_field(heap, piece.string, STRING_SECOND);

	if ((type & STRING_SHAPE) == EXTERNAL)
		return !(type & STRING_UNCACHED) && read_units(heap, second, type, &piece);
	if ((type & STRING_SHAPE) == SLICED)
		piece.from += V8_SMI(second);
	if ((type & STRING_SHAPE) == CONS) {
		guint32 split = v8_length(heap, first);
		guint32 before = MIN(piece.count, split - MIN(split, piece.from));
		StringPart after = {second, piece.from + before - split, piece.count - before,
				    piece.units + before};

		if (after.count)
			g_array_append_val(rest, after);
		piece.count = before;
	}
	piece.string = first;
	if (piece.count)
		g_array_append_val(rest, piece);
	return TRUE;
}

gboolean v8_string_part(V8Heap *heap, guint64 string, guint32 from, guint32 count, gunichar2 *units)
{
	g_autoptr(GArray) pieces = g_array_new(FALSE, FALSE, sizeof(StringPart));

	g_array_append_vals(pieces, &(StringPart){string, from, count, units}, 1);
	for (guint i = 0; i < pieces->len; i++)
		if (i == MAX_STRING_PIECES ||
		    !read_piece(heap, g_array_index(pieces, StringPart, i), pieces))
			return FALSE;
	return TRUE;
}

char *v8_text(V8Heap *heap, guint64 string)
{
	gint64 length = v8_string_length(heap, string);
	gunichar2 units[MAX_TEXT + 1] = {0};

	if (length < 0 && V8_IS_POINTER(string) &&
	    v8_type(heap, string) != heap->layout.oddball_type)
		return NULL;
	length = CLAMP(length, 0, MAX_TEXT);
	if (length && !v8_string_part(heap, string, 0, length, units))
		return NULL;
	/* JavaScript allows half a surrogate pair, and so does cutting a long name. */
	for (gint64 i = 0; i < length; i++) {
		if (units[i] >> 10 == 0x36 && units[i + 1] >> 10 == 0x37)
			i++;
		else if (units[i] >> 11 == 0x1b)
			units[i] = 0xfffd;
	}
	return g_utf16_to_utf8(units, length, NULL, NULL, NULL);
}
