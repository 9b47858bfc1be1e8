#include "runtime/hotspot/nmethod.h"

#include "runtime/hotspot/stream.h"

/* As many bytes of places as are read at once. */
#define PCS_WINDOW 4096

static guint64 field(Cursor *fields, guint64 offset, gsize size)
{
	cursor_seek(fields, offset);
	return cursor_uint(fields, size);
}

gboolean jvm_nmethod_read(const JvmLayout *layout, const JvmMemory *memory, guint64 blob,
			  guint32 id, JvmNmethod *nmethod)
{
	g_autofree guint8 *bytes = g_malloc(layout->walker.nmethod_size);
	Cursor header = cursor_of(bytes, layout->walker.nmethod_size);

	if (!jvm_read(memory, blob, bytes, layout->walker.nmethod_size) ||
	    field(&header, layout->walker.blob_header_size, 2) != layout->walker.nmethod_size ||
	    field(&header, layout->walker.nmethod_id, 4) != id)
		return FALSE;

	guint64 pcs = field(&header, layout->nmethod_pcs, 4);

	nmethod->method = field(&header, layout->nmethod_method, 8);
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

guint32 jvm_nmethod_find_scope(const JvmLayout *layout, const JvmMemory *memory,
			       const JvmNmethod *nmethod, guint64 address, gboolean *is_next)
{
	gint64 offset = (gint32)(address - nmethod->code);
	guint64 low = 0, high = nmethod->pc_count, size = layout->pc_size;
	guint8 window[PCS_WINDOW];

	*is_next = FALSE;
	while ((high - low) * size > sizeof(window)) {
		guint64 middle = (low + high) / 2;
		guint64 at = nmethod->pcs + (middle - 1) * size + layout->pc_offset;

		if ((gint32)jvm_peek(memory, at, 4) > offset)
			high = middle;
		else
			low = middle;
	}
	if (low == high ||
	    !jvm_read(memory, nmethod->pcs + low * size, window, (high - low) * size))
		return 0;

	Cursor places = cursor_of(window, (high - low) * size);

	for (guint64 at = 0; at < (high - low) * size; at += size) {
		gint64 place = (gint32)field(&places, at + layout->pc_offset, 4);

		if (place > offset) {
			*is_next = place == offset + 1;
			return field(&places, at + layout->pc_scope, 4);
		}
	}
	return 0;
}

gboolean jvm_nmethod_scope(const JvmLayout *layout, const JvmMemory *memory,
			   const JvmNmethod *nmethod, guint32 offset, JvmScope *scope)
{
	guint8 bytes[3 * JVM_NUMBER_SIZE];

	if (offset >= nmethod->scopes_size)
		return FALSE;

	Cursor cursor = cursor_of(
		bytes, jvm_read_some(memory, nmethod->scopes + offset, bytes, sizeof(bytes)));

	scope->caller = jvm_number(&cursor, layout);
	scope->method = jvm_number(&cursor, layout);
	/* The stream counts from the method's entry, which comes before its first bytecode. */
	scope->bytecode = jvm_number(&cursor, layout);
	scope->bytecode -= scope->bytecode > 0;
	/* A caller is written first, so a chain cannot loop. */
	return !cursor.failed && scope->method && scope->caller < offset;
}

guint64 jvm_nmethod_method(const JvmMemory *memory, const JvmNmethod *nmethod, guint32 index)
{
	return jvm_peek(memory, nmethod->metadata + (index - 1) * 8ULL, 8);
}
