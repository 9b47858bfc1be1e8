/*
 * Reads objects in the heap of a V8 that goes on running. Anything may be stale or torn, so every
 * read is bounded, and one that fails gives 0, which is no object.
 */
#pragma once

#include "runtime/snapshot.h"
#include "runtime/v8/layout.h"

#define V8_NO_TYPE G_MAXUINT32
#define V8_KNOWN_MAPS 61
#define V8_SHARED_DATA 8 /* its baseline code, or else its bytecode */

typedef struct {
	Snapshot snapshot; /* it lasts for one sample at most */
	V8Layout layout;
	struct {
		guint64 map;
		guint32 type;
	} maps[V8_KNOWN_MAPS];
} V8Heap;

guint64 v8_field(V8Heap *heap, guint64 object, guint64 offset);
/* Where an object is that may just have been moved. The old copy's pointers go stale. */
guint64 v8_follow(V8Heap *heap, guint64 object);
guint32 v8_type(V8Heap *heap, guint64 object);
/* The type of the objects that start with `map`. */
guint32 v8_type_by_map(V8Heap *heap, guint64 map);
/* Of an array, or of bytecode. */
guint32 v8_length(V8Heap *heap, guint64 array);
/* A weak reference comes as a strong one. */
guint64 v8_element(V8Heap *heap, guint64 array, guint32 index);

/* These give an empty array on failure. */
GByteArray *v8_memory(V8Heap *heap, guint64 address, gsize size);
GByteArray *v8_byte_array(V8Heap *heap, guint64 array);

/* -1 if it is no string. */
gint64 v8_string_length(V8Heap *heap, guint64 string);
gboolean v8_string_part(V8Heap *heap, guint64 string, guint32 from, guint32 count,
			gunichar2 *units);
/* The start of a string as UTF-8: "" for a number or `undefined`, and NULL if it is gone. */
char *v8_text(V8Heap *heap, guint64 string);
