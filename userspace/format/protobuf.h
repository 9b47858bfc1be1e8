/* A protobuf-c message as bytes. */
#pragma once

#include <glib.h>
#include <protobuf-c/protobuf-c.h>

static inline GBytes *protobuf_pack(const ProtobufCMessage *message)
{
	guint8 *data = g_malloc(protobuf_c_message_get_packed_size(message));

	return g_bytes_new_take(data, protobuf_c_message_pack(message, data));
}
