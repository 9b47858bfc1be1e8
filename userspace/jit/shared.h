/* What all processes' JIT files share between the collector's thread and those that read them. */
#pragma once

#include "base/counter.h"
#include "jit/index.h"

#define JIT_COUNTERS(X) \
	X(JIT_UNNAMED, "jit_unnamed", "no perf map, jitdump or probe described generated code") \
	X(JIT_UNCONFIRMED, "jit_unconfirmed", \
	  "generated code was named while its runtime may have been holding back a newer name") \
	X(JIT_AMBIGUOUS, "jit_ambiguous", \
	  "generated code was replaced at a time too near the sample's to tell which ran") \
	X(JIT_UNREAD, "jit_unread", "a perf map or jitdump could not be read in time") \
	X(JIT_DROPPED, "jit_dropped", "names of generated code were given up to save memory") \
	X(JIT_PROBE_LOST, "jit_probe_lost", "a JVM's report of a method found the ring full") \
	X(JIT_BAD_RECORD, "jit_bad_record", \
	  "a line of a perf map or a jitdump record was damaged") \
	X(JIT_REFUSED, "jit_file_refused", \
	  "a perf map or jitdump was a link, another user's, on FUSE, too large or not a file") \
	X(JIT_STALE, "jit_file_stale", "a perf map was written by another holder of the pid")

typedef enum {
	JIT_COUNTERS(COUNTER_ID) JIT_COUNTER_COUNT,
	JIT_NO_CAUSE = JIT_COUNTER_COUNT,
} JitCause;

/* How long after a sample its writer is waited for. */
typedef struct {
	guint64 for_file;	  /* a map that does not exist yet, and may be written at exit */
	guint64 for_name;	  /* code that an existing file does not describe yet */
	guint64 for_confirmation; /* a name that a buffered record could replace */
} JitDeadlines;

typedef struct {
	JitBudget budget;
	guint64 counts[JIT_COUNTER_COUNT];
	int inotify;
	int stopping;
	/* Only for the collector's thread. */
	GQueue processes;
	JitDeadlines deadlines;
	guint64 stopped; /* when sampling did, or 0 */
	gboolean has_requests;
} JitShared;

static inline void jit_count(JitShared *shared, JitCause cause)
{
	if (cause != JIT_NO_CAUSE)
		__atomic_add_fetch(&shared->counts[cause], 1, __ATOMIC_RELAXED);
}
