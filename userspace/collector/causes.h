/* Everything that can go wrong with one sample, each with its count. */
#pragma once

#include "base/counter.h"

#define LOSSES(X) \
	X(LOST_RING_FULL, "ring_full", "the ring was full, as the collector fell behind") \
	X(LOST_THINNED, "thinned", \
	  "the ring was nearly full, so others weigh more in their place") \
	X(LOST_CROWDED, "too_many_threads", \
	  "more than 32,768 threads have waited and still exist") \
	X(LOST_WAIT_END, "wait_end", "the ring was full when a wait ended") \
	X(LOST_BUSY, "busy", "another sample was being built on that CPU") \
	X(LOST_EXCLUDED, "excluded", "an include or exclude rule left the process out")

#define TRUNCATIONS(X) \
	X(CUT_TOO_DEEP, "too_deep", "the stack has more than 1,024 frames") \
	X(CUT_UNREADABLE, "unreadable", "a page of the stack was not in memory") \
	X(CUT_BEYOND_COPY, "beyond_copy", "rules were missing, and the stack outran its copy") \
	X(CUT_BAD_FRAME, "bad_frame", "code has neither unwind rules nor a frame pointer") \
	X(CUT_JIT_FRAME, "jit_frame", \
	  "generated code has no frame pointer, and no way to a return was found") \
	X(CUT_COMPLEX, "complex_rule", "an unwind rule needs a register that is not known") \
	X(CUT_UNKNOWN_CODE, "unknown_code", "an address lies in no known mapping") \
	X(CUT_STALE, "replaced_code", "a library was replaced just before the sample") \
	X(CUT_LATE_RULES, "late_rules", "unwind rules did not come in time") \
	X(CUT_RUNTIME, "runtime", "a language runtime's frames could not all be followed") \
	X(CUT_NO_RUNTIME, "runtime_missing", \
	  "an interpreter's frames are missing, as it was not yet known or cannot be read") \
	X(CUT_STALLED, "stalled", "the process's memory could not be read in time") \
	X(CUT_32_BIT, "32_bit", "the process is a 32-bit one") \
	X(CUT_NAMESPACE, "other_pid_namespace", "the process is outside smolder's pid namespace")

#define UNNAMED(X) \
	X(UNNAMED_LATE, "late_names", "frames whose full names did not come in time") \
	X(UNNAMED_LABELS, "labels_cut", "a program's own labels that were too many or too long") \
	X(UNNAMED_RUNTIME, "runtime_frames", \
	  "a runtime's frames whose names could not be confirmed")

/* Work that was shed or done again. */
#define OVERLOADS(X) \
	X(OVERLOAD_SHORT_COPY, "short_copies", "stack copies cut short, as the ring was filling") \
	X(OVERLOAD_THROTTLED, "throttled", \
	  "pauses that the kernel imposed on an event that was too fast") \
	X(OVERLOAD_BACKLOG, "backlog", "samples delivered early, as too many were waiting") \
	X(OVERLOAD_EVENTS, "process_events", \
	  "gaps in the kernel's reports of fork, exec and mmap") \
	X(OVERLOAD_STALLS, "stalled_reads", \
	  "reads of a process that slept, as on a stalled mount") \
	X(OVERLOAD_LIVE_SET, "live_set_full", \
	  "samples of memory that made room, so that others weigh more in their place") \
	X(OVERLOAD_UNREAD_PAGES, "pages_unread", \
	  "processes that are missing from rss, as their pages could not be read") \
	X(OVERLOAD_UNSEEN_HEAP, "heap_unseen", \
	  "programs that allocate where alloc and heap cannot see it") \
	X(OVERLOAD_RULES, "rules_evicted", "chunks of unwind rules that made room for others") \
	X(OVERLOAD_PROCESSES, "processes_evicted", "processes that made room in the kernel's table")

typedef enum {
	LOSSES(COUNTER_ID) LOSS_COUNT
} Loss;
typedef enum {
	TRUNCATIONS(COUNTER_ID) TRUNCATION_COUNT,
	CUT_NONE = TRUNCATION_COUNT
} Truncation;
typedef enum {
	UNNAMED(COUNTER_ID) UNNAMED_COUNT
} Unnamed;
typedef enum {
	OVERLOADS(COUNTER_ID) OVERLOAD_COUNT
} Overload;
