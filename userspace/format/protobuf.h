/* A protobuf-c message, whose many small parts are freed together. */
#pragma once

#include <glib.h>
#include <protobuf-c/protobuf-c.h>

typedef struct Parts Parts;

Parts *parts_new(void);
void parts_free(Parts *parts);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Parts, parts_free)

/* Takes over `memory`, and returns it. */
void *parts_keep(Parts *parts, void *memory);
/* Zeroed. */
void *parts_array(Parts *parts, gsize count, gsize size);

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
