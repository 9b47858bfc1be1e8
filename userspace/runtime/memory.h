/* A process's memory, as a reader sees it. It is foreign input, and changes while it is read. */
#pragma once

#include <glib.h>
#include <sys/uio.h>

#include "process/process.h"

#define MEMORY_PAGE 4096U

typedef struct {
	/* All of `size` or nothing. */
	gboolean (*read)(const void *context, guint64 address, void *buffer, gsize size);
	const void *context;
	/* Likewise for several ranges, which follow each other in `buffer`. May be NULL. */
	gboolean (*gather)(const void *context, const struct iovec *ranges, guint count,
			   void *buffer);
} Memory;

/* It holds no reference. */
Memory memory_of(const Process *process);

static inline gboolean memory_read(const Memory *memory, guint64 address, void *buffer, gsize size)
{
	return memory->read(memory->context, address, buffer, size);
}

/* An unsigned number of up to 8 bytes, or 0 if it cannot be read. */
static inline guint64 memory_peek(const Memory *memory, guint64 address, gsize size)
{
	guint64 value = 0;

	return memory_read(memory, address, &value, size) ? value : 0;
}

/* Reads up to `size` bytes, of which those on a later page may be missing. Returns their count. */
gsize memory_read_some(const Memory *memory, guint64 address, void *buffer, gsize size);

#define MEMORY_STRING_SIZE 128

/* A C string, cut short if need be, or "". Returns `text`. */
const char *memory_string(const Memory *memory, guint64 address, char text[MEMORY_STRING_SIZE]);

/* A number of up to 8 bytes that was seen at an address. */
typedef struct {
	guint64 address, value;
	gsize size;
} MemoryFact;

#define MEMORY_MAX_FACTS 8

/* Whether they are all still so. For a process, this takes one system call. */
gboolean memory_confirm(const Memory *memory, const MemoryFact *facts, guint count);
