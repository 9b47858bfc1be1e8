/*
 * Names for generated code, from perf maps, jitdumps and probes. Ask with jit_process_find().
 * Workloads control those files, so threads read them, and nothing here blocks: the calls follow
 * the pattern of object/object.h, and all come from one thread.
 */
#pragma once

#include "jit/process.h"

typedef struct Jit Jit;

/* `budget` is the bytes that names may take. No thread starts until one is needed. */
Jit *jit_new(Clocks *clocks, gsize budget, JitDeadlines deadlines, GError **error);
void jit_free(Jit *jit);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Jit, jit_free)

/* For jit_process_new() and jit_count(). */
JitShared *jit_shared(const Jit *jit);

/* Readable when jit_dispatch() has work. */
int jit_fd(const Jit *jit);
/* TRUE if a pending question may now have an answer. */
gboolean jit_dispatch(Jit *jit);
/* Starts the reads that questions have asked for. Call it before sleeping. */
void jit_flush(Jit *jit);
/* Whether a read is under way. */
gboolean jit_is_reading(const Jit *jit);
/* Keeps to the budget. No sample before `settled` is left. Call it about once a second. */
void jit_tidy(Jit *jit, guint64 settled);

/* Sampling has stopped: after one more read, no writer is waited for. */
void jit_stop(Jit *jit);

Counters jit_counters(const Jit *jit);
