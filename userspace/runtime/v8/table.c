#include "runtime/v8/table.h"

#define MAX_INLINING_DEPTH 64
#define PLACE_FRAME_SIZE 160 /* roughly, with its strings */

struct V8Table {
	const V8Function *function;
	GArray *positions, *inlinings;
	FrameFlags flags;
	gsize *size;
	guint place_count;
	Place *places[]; /* for no position, then for each; made when first needed */
};

V8Table *v8_table_new(const V8Function *function, GArray *positions, GArray *inlinings,
		      FrameFlags flags, gsize *size)
{
	guint count = 1 + (positions ? positions->len : 0);
	V8Table *table = g_malloc0(sizeof(V8Table) + count * sizeof(Place *));

	table->function = function;
	table->positions = positions ? g_array_ref(positions) : NULL;
	table->inlinings = inlinings ? g_array_ref(inlinings) : NULL;
	table->flags = flags;
	table->size = size;
	table->place_count = count;
	*size += 2 * sizeof(V8Table) + count * (sizeof(Place *) + sizeof(V8Position)) +
		 (inlinings ? inlinings->len * sizeof(V8Inlining) : 0);
	return table;
}

void v8_table_free(V8Table *table)
{
	if (!table)
		return;
	for (guint i = 0; i < table->place_count; i++)
		g_clear_pointer(&table->places[i], place_unref);
	g_clear_pointer(&table->positions, g_array_unref);
	g_clear_pointer(&table->inlinings, g_array_unref);
	g_free(table);
}

/* V8_NOWHERE gives the function's first line. */
static PlaceFrame frame_at(const V8Table *table, const V8Function *function, gint32 character,
			   V8FramePoint *at)
{
	const V8Script *script = function->script;
	PlaceFrame frame = {function->name, script->name, .kind = FRAME_JAVASCRIPT,
			    .flags = table->flags};

	*at = (V8FramePoint){.function = function->definition};
	if (v8_script_point(script, character < 0 ? function->start : character, &at->point)) {
		frame.line = script->first_line + at->point.line;
		frame.start_line = script->first_line + at->function.start.line;
	}
	return frame;
}

static Place *make_place(const V8Table *table, V8Position position)
{
	PlaceFrame frames[MAX_INLINING_DEPTH + 1];
	V8FramePoint points[MAX_INLINING_DEPTH + 1];
	guint known = table->inlinings ? table->inlinings->len : 0, length = 0;

	for (guint i = 0; i < MAX_INLINING_DEPTH && (guint)position.inlining < known; i++) {
		const V8Inlining *inlining =
			&g_array_index(table->inlinings, V8Inlining, position.inlining);

		if (inlining->function) {
			frames[length] = frame_at(table, inlining->function, position.character,
						  &points[length]);
			length++;
		}
		position = inlining->call;
	}
	/* A chain that does not lead back to this function says nothing. */
	if (position.inlining != V8_NOT_INLINED) {
		length = 0;
		position.character = V8_NOWHERE;
	}
	frames[length] = frame_at(table, table->function, position.character, &points[length]);
	length++;
	*table->size += (gsize)length * PLACE_FRAME_SIZE;

	Place *place = place_new(frames, length);

	v8_maps_apply(place, points);
	return place;
}

Place *v8_table_place(V8Table *table, gint64 offset)
{
	gint index = table->positions && offset >= 0 ? v8_search(table->positions, offset) : -1;
	Place **place = &table->places[index + 1];

	if (!*place)
		*place = make_place(table,
				    index < 0 ? (V8Position){0, V8_NOWHERE, V8_NOT_INLINED}
					      : g_array_index(table->positions, V8Position, index));
	return *place;
}
