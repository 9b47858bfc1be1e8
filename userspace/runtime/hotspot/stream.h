/* HotSpot's compressed numbers, in which line tables and scopes are written. */
#pragma once

#include "base/cursor.h"
#include "runtime/hotspot/layout.h"

#define JVM_NUMBER_SIZE 5

/* Each byte is worth 64 times the one before, and a low one is the last. From 20, none is 0. */
static inline guint32 jvm_number(Cursor *cursor, const JvmLayout *layout)
{
	guint32 sum = 0;

	for (guint i = 0; i < JVM_NUMBER_SIZE; i++) {
		guint32 byte = cursor_u8(cursor);

		sum += (byte - (layout->version >= 20)) << 6 * i;
		if (byte < 192)
			break;
	}
	return sum;
}

/* A signed number, in two's complement. Its sign is stored in the lowest bit. */
static inline guint32 jvm_signed_number(Cursor *cursor, const JvmLayout *layout)
{
	guint32 folded = jvm_number(cursor, layout);

	return folded >> 1 ^ -(folded & 1);
}
