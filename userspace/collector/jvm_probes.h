/* Keeps HotSpot's method probes attached to one JVM, and reads what they report. */
#pragma once

#include "capture/capture.h"
#include "jit/code.h"
#include "process/process.h"

typedef struct JvmProbes JvmProbes;

/* `address` is in a mapping of libjvm.so. Attaches nothing yet. */
JvmProbes *jvm_probes_new(guint64 address);
void jvm_probes_free(JvmProbes *probes);

/*
 * Once it is no longer pending, it must not be called again. ANSWER_NONE leaves `error` unset if
 * there is nothing to attach to.
 */
Answer jvm_probes_attach(JvmProbes *probes, const Process *process, const Capture *capture,
			 GError **error);

/* How many reports have been lost since the last call. */
guint64 jvm_probes_take_lost(JvmProbes *probes);

/* The code that a record in the ring describes, or NULL. */
JitCode *jvm_probes_read(const void *record, gsize size);
