/* A JVM's memory. It is foreign input, and changes while it is read. */
#pragma once

#include <glib.h>

typedef struct {
	/* All of `size` or nothing. */
	gboolean (*read)(const void *context, guint64 address, void *buffer, gsize size);
	const void *context;
} JvmMemory;

static inline gboolean jvm_read(const JvmMemory *memory, guint64 address, void *buffer, gsize size)
{
	return memory->read(memory->context, address, buffer, size);
}

/* An unsigned number of up to 8 bytes, or 0 if it cannot be read. */
static inline guint64 jvm_peek(const JvmMemory *memory, guint64 address, gsize size)
{
	guint64 value = 0;

	return jvm_read(memory, address, &value, size) ? value : 0;
}

/* Reads up to `size` bytes, of which those on a later page may be missing. Returns their count. */
gsize jvm_read_some(const JvmMemory *memory, guint64 address, void *buffer, gsize size);

#define JVM_STRING_SIZE 128

/* A C string, cut short if need be, or "". Returns `text`. */
const char *jvm_string(const JvmMemory *memory, guint64 address, char text[JVM_STRING_SIZE]);

/* Serves many small reads near each other with few reads of `source`. */
typedef struct {
	JvmMemory memory; /* read through this */
	const JvmMemory *source;
	GHashTable *pages;
} JvmSnapshot;

void jvm_snapshot_init(JvmSnapshot *snapshot, const JvmMemory *source);
void jvm_snapshot_clear(JvmSnapshot *snapshot);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(JvmSnapshot, jvm_snapshot_clear)
