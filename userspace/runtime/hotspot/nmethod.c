#include "runtime/hotspot/nmethod.h"

#include "runtime/hotspot/stream.h"

#define MAX_MARKS 65536

static guint64 field(Cursor *fields, guint64 offset, gsize size)
{
	cursor_seek(fields, offset);
	return cursor_uint(fields, size);
}

gboolean jvm_nmethod_read(const JvmLayout *layout, const Memory *memory, guint64 blob, guint32 id,
			  JvmNmethod *nmethod)
{
	g_autofree guint8 *bytes = g_malloc(layout->walker.nmethod_size);
	Cursor header = cursor_of(bytes, layout->walker.nmethod_size);

	if (!memory_read(memory, blob, bytes, layout->walker.nmethod_size) ||
	    field(&header, layout->walker.blob_header_size, 2) != layout->walker.nmethod_size ||
	    field(&header, layout->walker.nmethod_id, 4) != id)
		return FALSE;

	guint64 pcs = field(&header, layout->nmethod_pcs, 4);

	nmethod->method = field(&header, layout->nmethod_method, 8);
	nmethod->code_end = blob + field(&header, layout->walker.nmethod_stubs, 4);
	nmethod->pc_count =
		(guint32)(field(&header, layout->nmethod_pcs_end, 4) - pcs) / layout->pc_size;
	if (layout->debug_form == DEBUG_IN_BLOB) {
		nmethod->code = field(&header, layout->blob_code, 8);
		nmethod->pcs = blob + pcs;
		nmethod->scopes = field(&header, layout->nmethod_scopes, 8);
		nmethod->scopes_size = nmethod->pcs - nmethod->scopes;
		nmethod->metadata = blob + field(&header, layout->nmethod_metadata, 4);
		return nmethod->method && !header.failed;
	}

	guint64 data = field(&header, layout->nmethod_debug_data, 8);
	guint64 scopes = field(&header, layout->nmethod_scopes, 4);

	nmethod->code = blob + field(&header, layout->blob_code, 4);
	nmethod->pcs = data + pcs;
	nmethod->scopes = data + scopes;
	nmethod->scopes_size = field(&header, layout->nmethod_debug_size, 4) - scopes;
	if (layout->debug_form == DEBUG_APART)
		nmethod->metadata = blob + field(&header, layout->blob_data, 4) +
				    field(&header, layout->nmethod_metadata, 2);
	else
		nmethod->metadata = field(&header, layout->blob_mutable_data, 8) +
				    field(&header, layout->blob_relocation_size, 4);
	return nmethod->method && !header.failed;
}

/* From Java 20, freed code keeps its header, so the code heap is asked too. */
gboolean jvm_nmethod_is_there(const JvmLayout *layout, const Memory *memory, guint64 blob,
			      guint32 id)
{
	const struct hotspot_layout *walker = &layout->walker;
	guint64 block = blob - walker->block_size;

	for (guint i = 0; i < HOTSPOT_HEAPS; i++) {
		guint64 offset = block - walker->heaps[i].start;
		const MemoryFact facts[] = {
			{walker->heaps[i].segment_map + (offset >> (walker->segment_shift & 63)), 0,
			 1},
			{block + layout->block_used, TRUE, 1},
			{blob + walker->blob_header_size, walker->nmethod_size, 2},
			{blob + walker->nmethod_id, id, 4},
		};

		if (offset < walker->heaps[i].end - walker->heaps[i].start)
			return memory_confirm(memory, facts, G_N_ELEMENTS(facts)) &&
			       memory_peek(memory, blob + layout->nmethod_method, 8);
	}
	return FALSE;
}

GArray *jvm_nmethod_marks(const JvmLayout *layout, const Memory *memory, const JvmNmethod *nmethod)
{
	if (nmethod->pc_count > MAX_MARKS)
		return NULL;

	gsize size = nmethod->pc_count * layout->pc_size;
	g_autofree guint8 *bytes = g_malloc(size);
	Cursor table = cursor_of(bytes, size);
	guint length = 0;

	if (size && !memory_read(memory, nmethod->pcs, bytes, size))
		return NULL;

	GArray *marks = g_array_set_size(g_array_new(FALSE, FALSE, sizeof(JvmMark)),
					 (guint)nmethod->pc_count);

	for (gsize at = 0; at < size; at += layout->pc_size) {
		JvmMark mark = {nmethod->code + field(&table, at + layout->pc_offset, 4),
				field(&table, at + layout->pc_scope, 4)};

		/* The table has entries without a scope at both ends. */
		if (mark.scope)
			g_array_index(marks, JvmMark, length++) = mark;
	}
	return g_array_set_size(marks, length);
}

guint jvm_marks_search(const GArray *marks, guint64 address)
{
	guint low = 0, high = marks->len;

	while (low < high) {
		guint middle = (low + high) / 2;

		if (g_array_index(marks, JvmMark, middle).address < address)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

const JvmMark *jvm_marks_at(const GArray *marks, guint64 address)
{
	guint index = jvm_marks_search(marks, address);

	return index < marks->len && g_array_index(marks, JvmMark, index).address == address
		       ? &g_array_index(marks, JvmMark, index)
		       : NULL;
}

gboolean jvm_nmethod_scope(const JvmLayout *layout, const Memory *memory, const JvmNmethod *nmethod,
			   guint32 offset, JvmScope *scope)
{
	guint8 bytes[5 * JVM_NUMBER_SIZE];

	if (offset >= nmethod->scopes_size)
		return FALSE;

	Cursor cursor = cursor_of(
		bytes, memory_read_some(memory, nmethod->scopes + offset, bytes, sizeof(bytes)));

	scope->caller = jvm_number(&cursor, layout);
	scope->method = jvm_number(&cursor, layout);
	/* The stream counts from the method's entry, which comes before its first bytecode. */
	scope->bytecode = jvm_number(&cursor, layout);
	scope->bytecode -= scope->bytecode > 0;

	guint32 locals = jvm_number(&cursor, layout), operands = jvm_number(&cursor, layout);

	scope->has_values = locals || operands;
	/* A caller is written first, so a chain cannot loop. */
	return !cursor.failed && scope->method && scope->caller < offset;
}

guint64 jvm_nmethod_method(const Memory *memory, const JvmNmethod *nmethod, guint32 index)
{
	return memory_peek(memory, nmethod->metadata + (index - 1) * 8ULL, 8);
}
