#include "runtime/v8/positions.h"

#include "base/cursor.h"
#include "runtime/v8/instructions.h"

#define LAST_PREFIX 3 /* Wide, ExtraWide, and the debugger's forms of them */

/* The relocations' modes that have data, counted back from the last one. */
enum {
	RELOCATION_JUMP,
	RELOCATION_REASON = 3,
	RELOCATION_INLINING,
	RELOCATION_CHARACTER,
	RELOCATION_LAST_WITH_DATA = 7,
};

#define SAFEPOINTS_START 16

static GArray *positions_new(void)
{
	return g_array_new(FALSE, FALSE, sizeof(V8Position));
}

static void add(GArray *positions, guint32 offset, const V8Position *like)
{
	V8Position position = {offset, like ? like->character : V8_NOWHERE,
			       like ? like->inlining : V8_NOT_INLINED};

	if (positions->len &&
	    g_array_index(positions, V8Position, positions->len - 1).offset >= offset)
		g_array_set_size(positions, positions->len - 1);
	g_array_append_val(positions, position);
}

gint v8_search(const GArray *array, guint32 offset)
{
	gsize size = g_array_get_element_size((GArray *)array);
	guint low = 0, high = array->len;

	while (low < high) {
		guint middle = (low + high) / 2;

		if (*(const guint32 *)(array->data + middle * size) <= offset)
			low = middle + 1;
		else
			high = middle;
	}
	return (gint)low - 1;
}

static const V8Position *position_at(const GArray *positions, guint32 offset)
{
	gint index = v8_search(positions, offset);

	return index < 0 ? NULL : &g_array_index(positions, V8Position, index);
}

V8Position v8_position(guint32 offset, guint64 packed)
{
	gboolean is_in_cpp = packed & 1;

	return (V8Position){offset, is_in_cpp ? V8_NOWHERE : (gint32)(packed >> 1 & 0x3fffffff) - 1,
			    (gint32)(packed >> 31 & 0xffff) - 1};
}

GArray *v8_source_positions(const V8Layout *layout, const GByteArray *table)
{
	GArray *positions = positions_new();
	Cursor cursor = cursor_of(table->data, table->len);
	guint64 packed = 0;
	guint32 offset = 0;

	while (cursor_left(&cursor)) {
		/* The low bits of the first say whether it starts a statement. */
		guint64 distance = cursor_uleb(&cursor), zigzag = cursor_uleb(&cursor);

		offset += distance >> (layout->has_breakable_bit ? 2 : 1);
		packed += zigzag >> 1 ^ -(zigzag & 1);

		V8Position position = v8_position(offset, packed);

		if (!cursor.failed)
			add(positions, offset, &position);
	}
	return positions;
}

static guint bytecode_size(const V8Layout *layout, const GByteArray *bytecode, guint32 at)
{
	guint8 first = bytecode->data[at];

	if (first > LAST_PREFIX)
		return layout->bytecode_sizes[0][first];

	guint size = at + 1 < bytecode->len
			     ? layout->bytecode_sizes[1 + first % 2][bytecode->data[at + 1]]
			     : 0;

	return size ? 1 + size : 0;
}

GArray *v8_baseline_positions(const V8Layout *layout, const GByteArray *lengths,
			      const GByteArray *bytecode, const GArray *source)
{
	GArray *positions = positions_new();
	Cursor cursor = cursor_of(lengths->data, lengths->len);
	guint32 offset = cursor_uleb(&cursor), at = 0; /* the prologue comes first */
	const V8Position *last = NULL;

	for (guint size = 1; size && cursor_left(&cursor) && at < bytecode->len; at += size) {
		const V8Position *position = position_at(source, at);

		if (position != last)
			add(positions, offset, position);
		last = position;
		offset += cursor_uleb(&cursor);
		size = bytecode_size(layout, bytecode, at);
	}
	/* The two must end together, or some size was not what we took it for. */
	if (at != bytecode->len || cursor_left(&cursor))
		g_array_set_size(positions, 0);
	return positions;
}

static GArray *read_exits(const V8Layout *layout, const GByteArray *relocations)
{
	GArray *exits = positions_new();
	g_autofree guint8 *bytes = g_malloc(relocations->len);
	Cursor cursor = cursor_of(bytes, relocations->len);
	V8Position exit = {0};

	for (guint i = 0; i < relocations->len; i++)
		bytes[i] = relocations->data[relocations->len - 1 - i];
	while (cursor_left(&cursor)) {
		guint8 first = cursor_u8(&cursor);
		guint32 mode = layout->relocation_jump - (first >> 2);

		/* The three commonest modes have their distance in the place of a number. */
		if (first % 4 != 3) {
			exit.offset += first >> 2;
			continue;
		}
		exit.offset +=
			mode == RELOCATION_JUMP ? cursor_uleb(&cursor) << 6 : cursor_u8(&cursor);
		if (mode == RELOCATION_JUMP || mode > RELOCATION_LAST_WITH_DATA)
			continue;

		gint32 data = (gint32)cursor_uint(&cursor, mode == RELOCATION_REASON ? 1 : 4);

		if (mode == RELOCATION_CHARACTER)
			exit.character = data;
		if (mode == RELOCATION_INLINING) {
			exit.inlining = data;
			add(exits, exit.offset, &exit);
		}
	}
	return exits;
}

/* Notes that the instruction which ends at `end` leads to `target`, if that is an exit. */
static void add_mark(GArray *marks, const GArray *exits, guint32 end, guint32 target)
{
	const V8Position *exit = position_at(exits, target);

	if (exit && exit->offset == target && end)
		g_array_append_vals(marks, &(V8Position){end, exit->character, exit->inlining}, 1);
}

static void mark_calls(GArray *marks, const V8Layout *layout, const GArray *exits,
		       const GByteArray *safepoints)
{
	Cursor cursor = cursor_of(safepoints->data, safepoints->len);

	cursor_seek(&cursor, layout->safepoint_count);

	guint32 count = cursor_u32(&cursor), shape = cursor_u32(&cursor);
	guint registers_size = shape >> 1 & 7, offset_size = shape >> 4 & 7;
	gboolean has_exits = shape & 1;

	cursor_seek(&cursor, SAFEPOINTS_START);
	for (guint32 i = 0; has_exits && i < count && !cursor.failed; i++) {
		guint32 end = cursor_uint(&cursor, offset_size);

		cursor_bytes(&cursor, shape >> 7 & 7);
		add_mark(marks, exits, end, cursor_uint(&cursor, offset_size) - 1);
		cursor_bytes(&cursor, 1 + registers_size);
	}
}

static void mark_checks(GArray *marks, const GArray *exits, const GByteArray *instructions)
{
	for (guint32 end = 1, target; end <= instructions->len; end++)
		if (v8_ends_in_branch(instructions, end, &target))
			add_mark(marks, exits, end, target);
}

static gint compare_offsets(const void *a, const void *b)
{
	guint32 left = ((const V8Position *)a)->offset, right = ((const V8Position *)b)->offset;

	return (left > right) - (left < right);
}

GArray *v8_maglev_positions(const V8Layout *layout, const GByteArray *instructions,
			    const GByteArray *relocations, const GByteArray *safepoints)
{
	g_autoptr(GArray) exits = read_exits(layout, relocations), marks = positions_new();
	GArray *positions = positions_new();
	const V8Position *last = NULL;

	mark_calls(marks, layout, exits, safepoints);
	mark_checks(marks, exits, instructions);
	g_array_sort(marks, compare_offsets);
	for (guint i = 0; i < marks->len; i++) {
		const V8Position *mark = &g_array_index(marks, V8Position, i);

		/* What lies between two marks is known only if both are in one function. */
		add(positions,
		    last && last->inlining == mark->inlining ? last->offset : mark->offset - 1,
		    mark);
		add(positions, mark->offset, NULL);
		last = mark;
	}
	/* A deoptimized frame returns to its exit. */
	for (guint i = 0; i < exits->len; i++) {
		const V8Position *exit = &g_array_index(exits, V8Position, i);

		add(positions, exit->offset - 1, exit);
	}
	return positions;
}
