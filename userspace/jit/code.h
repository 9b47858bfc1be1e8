/* One piece of generated code, as its runtime described it. It is not changed once it is shared. */
#pragma once

#include <glib.h>

#include "jit/spelling.h"

#define JIT_MAX_NAME 4096 /* a longer one is cut */
#define JIT_MAX_CODE_SIZE (1U << 30)

/* It lasts until the next one. */
typedef struct {
	guint32 offset, line;
	const char *file;
} JitLine;

typedef struct {
	guint32 line_count, eh_frame_size;
	JitLine *lines; /* in order of offset */
	GStringChunk *files;
	/* Written to lie after the code, at a multiple of 8 bytes from its start. */
	guint8 *eh_frame;
} JitDetails;

typedef struct {
	guint64 start;
	guint64 order;	 /* of two at one address, the higher replaced the lower */
	guint64 version; /* from when on it is there: a time, or a length of its file */
	guint32 size;
	guint32 bytes; /* of memory */
	gatomicrefcount references;
	JitName name;	     /* `function` is NULL for a range that code has moved out of */
	JitDetails *details; /* or NULL */
	char text[];
} JitCode;

/* `name` need not be terminated, and may be NULL. The caller sets `order` and `version`. */
JitCode *jit_code_new(guint64 start, guint32 size, const char *name, gsize length);
JitCode *jit_code_ref(JitCode *code);
void jit_code_unref(JitCode *code);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(JitCode, jit_code_unref)

/* The code's details, which are made if it has none. */
JitDetails *jit_code_details(JitCode *code);

static inline gboolean jit_range_is_valid(guint64 start, guint64 size)
{
	return size > 0 && size <= JIT_MAX_CODE_SIZE && start + size > start;
}

/* Its strings last as long as the code. */
JitName jit_code_name_at(const JitCode *code, guint64 address);
