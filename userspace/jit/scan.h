/* Reads the records of a perf map or a jitdump in order. It blocks, and trusts nothing. */
#pragma once

#include <glib.h>
#include <time.h>

#include "base/cursor.h"
#include "jit/code.h"

#define JIT_MAX_RECORD (1U << 20) /* a line, or a record of lines or unwind rules */

/* A stretch of a file. It is read and not mapped, since the file may shrink. */
typedef struct {
	int fd;
	guint64 file_size;
	guint64 offset;
	GByteArray *bytes;
} JitWindow;

JitWindow jit_window_of(int fd, guint64 file_size);
void jit_window_clear(JitWindow *window);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(JitWindow, jit_window_clear)

/* The bytes from `offset` on: at least `size` unless the file ends. Valid until the next call. */
Cursor jit_window_at(JitWindow *window, guint64 offset, gsize size);

/* Where a piece of code is described. Offsets are in the file, and 0 for a part that is missing. */
typedef struct {
	guint64 start, size;
	guint64 offset;
	guint64 name, name_limit;
	/* The rest is only in a jitdump. */
	guint64 stamp, number;
	guint64 debug, unwind;
	guint64 moved_from; /* not 0: this is the code loaded as `number`, and has no parts */
} JitRecord;

typedef enum {
	JIT_SCAN_END, /* of what is whole so far */
	JIT_SCAN_RECORD,
	JIT_SCAN_BAD, /* something was stepped over */
} JitScan;

/* Each moves `offset` past what it has read, to a place from which a scan can start again. */
JitScan perf_map_next(JitWindow *window, guint64 *offset, JitRecord *record);
JitCode *perf_map_load(JitWindow *window, const JitRecord *record);

/* What a jitdump's header says. */
typedef struct {
	guint64 first_record;
	clockid_t clock;
	guint32 line_bias; /* by how much the addresses of lines are too high */
} Jitdump;

JitScan jitdump_open(JitWindow *window, Jitdump *dump);
JitScan jitdump_next(JitWindow *window, guint64 *offset, JitRecord *record);
/* The code is put at `start`. Sets `damaged` if its lines or unwind rules had to be left out. */
JitCode *jitdump_load(JitWindow *window, const Jitdump *dump, const JitRecord *record,
		      guint64 start, gboolean *damaged);
