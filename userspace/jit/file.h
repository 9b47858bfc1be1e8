/* One process's perf map or jitdump, followed as it appears, grows and is rewritten. */
#pragma once

#include "jit/blocks.h"
#include "jit/origin.h"

typedef struct JitFile JitFile;

JitFile *jit_file_new(JitShared *shared, gboolean is_dump);
void jit_file_free(JitFile *file);

/* Catches up with the file. It blocks, and takes the reading's lock when it needs it. */
void jit_file_read(JitFile *file, const JitOrigin *origin, const JitReading *reading);

/* The rest need that lock held. */

JitFinding jit_file_find(JitFile *file, const JitQuestion *question);
/* Whether such a file has been opened. */
gboolean jit_file_exists(const JitFile *file);
/* Likewise, or refused. */
gboolean jit_file_was_seen(const JitFile *file);
/* Whether it has unwind rules, or could yet start with some. */
gboolean jit_file_may_have_rules(const JitFile *file);
/* When it was last read or looked for. */
guint64 jit_file_checked(const JitFile *file);
/* Its inotify watch, or -1. */
int jit_file_watch(const JitFile *file);
/* No sample before `time` is left. */
void jit_file_settle(JitFile *file, guint64 time);
/* Forgets the code that was last asked for before `time`. */
void jit_file_evict(JitFile *file, guint64 time);
