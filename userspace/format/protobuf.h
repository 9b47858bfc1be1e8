/* Building a protobuf-c message, whose many small parts are freed together. */
#pragma once

#include <glib.h>
#include <protobuf-c/protobuf-c.h>

typedef GPtrArray Parts;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Parts, g_ptr_array_unref)

static inline Parts *parts_new(void)
{
	return g_ptr_array_new_with_free_func(g_free);
}

/* Takes over `memory`, and returns it. */
static inline void *parts_keep(Parts *parts, void *memory)
{
	g_ptr_array_add(parts, memory);
	return memory;
}

/* Zeroed. */
static inline void *parts_array(Parts *parts, gsize count, gsize size)
{
	return parts_keep(parts, g_malloc0_n(MAX(count, 1), size));
}

/* With every field unset. */
static inline void *parts_message(Parts *parts, const ProtobufCMessageDescriptor *type)
{
	void *message = parts_array(parts, 1, type->sizeof_message);

	protobuf_c_message_init(type, message);
	return message;
}

static inline ProtobufCBinaryData parts_bytes(Parts *parts, GBytes *taken)
{
	ProtobufCBinaryData field;

	field.data = parts_keep(parts, g_bytes_unref_to_data(taken, &field.len));
	return field;
}

static inline GBytes *protobuf_pack(const ProtobufCMessage *message)
{
	guint8 *data = g_malloc(protobuf_c_message_get_packed_size(message));

	return g_bytes_new_take(data, protobuf_c_message_pack(message, data));
}
