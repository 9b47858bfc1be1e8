/* A Python process's memory. It is foreign input, and changes while it is read. */
#pragma once

#include <glib.h>

typedef struct {
	/* All of `size` or nothing. */
	gboolean (*read)(const void *context, guint64 address, void *buffer, gsize size);
	const void *context;
} PythonMemory;

static inline gboolean python_read(const PythonMemory *memory, guint64 address, void *buffer,
				   gsize size)
{
	return memory->read(memory->context, address, buffer, size);
}
