/*
 * The in-memory profile. Strings, frames, stacks and label sets are each kept once and known by
 * ids that are dense, start at 1 and mean something only in their own profile; 0 is the empty one.
 * A stack is a node in a call tree, so a caller's id is always lower than its callee's.
 *
 * The profile owns all it holds. Strings stay put; other pointers last until the next addition.
 */
#pragma once

#include <glib.h>

#include "bpf/runtimes.h"

typedef guint32 StringId;
typedef guint32 FrameId;
typedef guint32 StackId;
typedef guint32 LabelsId;

#define RUNTIME_FRAME_KIND(name, kind, frame_kind) frame_kind,

/* The store keeps these numbers. runtime/languages.h says how each is shown. */
typedef enum {
	FRAME_NATIVE,
	FRAME_KERNEL,
	FRAME_JIT,    /* generated code of no known language */
	FRAME_MARKER, /* not code, such as PROFILE_TRUNCATED */
	RUNTIMES(RUNTIME_FRAME_KIND) FRAME_KIND_COUNT
} FrameKind;

typedef enum {
	FRAME_INLINED = 1,  /* into the frame that calls it */
	FRAME_COMPILED = 2, /* a language's frame that ran as JIT output */
	FRAME_RUNTIME = 4,  /* native code in the binary of a runtime that runs the process */
} FrameFlags;

/* The root frame of a stack that is not whole. */
#define PROFILE_TRUNCATED "[truncated]"

typedef struct {
	guint64 address; /* as an offset into the module's file, or 0; never a kernel address */
	StringId name, file;
	StringId module, build_id; /* the binary's path, and its id in hex */
	guint32 line;
	guint32 start_line; /* the function's first line, or 0 if unknown */
	guint32 kind, flags;
} Frame;

typedef struct {
	StackId caller;
	FrameId frame;
} StackNode;

/* The main thread's name. It is the first field of a folded line, and not a frame. */
#define LABEL_PROCESS "process"
#define LABEL_THREAD "thread"
/* Attributes, in hex. */
#define LABEL_TRACE_ID "trace_id"
#define LABEL_SPAN_ID "span_id"

typedef struct {
	StringId key, value;
} Label;

#define EVENT_CPU_CLOCK "cpu-clock"
#define EVENT_MAX_COUNTERS 4

/* What a sample measures. */
typedef struct {
	const char *name; /* as given to -e: "cpu-clock", "off-cpu", "uprobe:/bin/ls:main" */
	const char *type; /* as a pprof sample type, with no '-' or '.': "cpu", "off_cpu" */
	const char *unit; /* of a sample's weight: "nanoseconds", "count" */
	gint64 period;	  /* the usual weight of one sample, or 0 if there is none */
	guint precise;	  /* the precise_ip that was used */
	guint counter_count;
	const char *counters[EVENT_MAX_COUNTERS]; /* the events read with each sample */
	/*
	 * It measures a level, such as bytes in use, which is never added over time. Its samples
	 * with one `time` and `wall` are a snapshot, which replaces the one before as a whole. A
	 * snapshot of nothing is one sample with no weight and no count.
	 */
	gboolean is_gauge;
} Event;

/* How many samples were taken for one with this `count`. A gauge's adds up those of its stack. */
static inline guint32 event_samples_taken(const Event *event, guint32 count)
{
	return event->is_gauge ? MAX(count, 1) : 1;
}

typedef struct {
	StackId stack;
	LabelsId labels;
	guint32 pid, tid;
	guint32 event; /* an index, from 0 */
	/*
	 * A second set of labels, for what changes from sample to sample: a trace id, a size. They
	 * are matched and grouped like the first, which wins if both have a key, but are never
	 * kept in the store's dictionaries or made into series.
	 */
	LabelsId attributes;
	guint64 time;	  /* monotonic nanoseconds */
	gint64 wall;	  /* Unix nanoseconds */
	guint64 duration; /* of a wait: the nanoseconds that end at `time`. Otherwise 0 */
	gint64 weight;	  /* in the event's unit */
	guint32 cpu;
	guint32 count;	  /* how many samples this stands for */
	guint64 counters; /* private: see profile_counters() */
} Sample;

typedef enum {
	PROFILE_TIMED,	/* every sample is kept, in order of arrival */
	PROFILE_TOTALS, /* samples have no time or CPU, and those alike are added up */
	/* For profile_new(): PROFILE_TIMED, which turns into PROFILE_TOTALS past
	 * PROFILE_FEW_SAMPLES. */
	PROFILE_TIMED_WHILE_FEW,
} ProfileMode;

#define PROFILE_FEW_SAMPLES 2000000

/* The time that a profile covers. */
typedef struct {
	gint64 start; /* Unix nanoseconds, or 0 if unknown */
	gint64 duration;
} ProfileSpan;

/* What ended a recording, which says whether its rates or its totals compare with another's. */
typedef enum {
	BOUND_UNKNOWN,
	BOUND_BY_TIME,	  /* it is a stretch of something that went on */
	BOUND_BY_COMMAND, /* it is a command from start to end */
} ProfileBound;

typedef struct Profile Profile;

Profile *profile_new(ProfileMode mode);
void profile_free(Profile *profile);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Profile, profile_free)

ProfileMode profile_mode(const Profile *profile);
ProfileSpan profile_span(const Profile *profile);
void profile_set_span(Profile *profile, ProfileSpan span);
ProfileBound profile_bound(const Profile *profile);
void profile_set_bound(Profile *profile, ProfileBound bound);

/* Remarks for whoever reads the profile. The list ends with NULL. */
void profile_add_comment(Profile *profile, const char *comment);
const char *const *profile_comments(const Profile *profile);

/* Invalid UTF-8 is repaired here, so every string of a profile is valid. NULL counts as "". */
StringId profile_add_string(Profile *profile, const char *text);
/* 0 if the profile has no such string. */
StringId profile_find_string(const Profile *profile, const char *text);
const char *profile_string(const Profile *profile, StringId id);

FrameId profile_add_frame(Profile *profile, const Frame *frame);
const Frame *profile_frame(const Profile *profile, FrameId id);

/* The stack that is `caller` with `frame` on its leaf end. */
StackId profile_add_call(Profile *profile, StackId caller, FrameId frame);
StackNode profile_stack(const Profile *profile, StackId id);

/* `base` with one label added or replaced. An empty value removes the label. */
LabelsId profile_add_label(Profile *profile, LabelsId base, const char *key, const char *value);
/* A whole set at once. Keys must differ, and values must not be empty. */
LabelsId profile_add_labels(Profile *profile, const Label *labels, guint length);
const Label *profile_labels(const Profile *profile, LabelsId id, guint *length);
/* "" if the set has no such key. */
const char *profile_label(const Profile *profile, LabelsId id, const char *key);

#define PROFILE_NUMBER_ROOM 12

/*
 * What a matcher sees under `key`: a label, an attribute, the event's name, or the pid, tid or
 * cpu, which is written into `digits`. "" if the sample has no such thing.
 */
const char *profile_sample_label(const Profile *profile, const Sample *sample, const char *key,
				 char digits[PROFILE_NUMBER_ROOM]);

/* The index of the event with this name and these counters, which is copied in if it is new. */
guint32 profile_add_event(Profile *profile, const Event *event);
const Event *profile_event(const Profile *profile, guint32 index);

/* `counters` has a value for each of the event's counters: its growth since the last sample. */
void profile_add_sample(Profile *profile, const Sample *sample, const guint64 *counters);
const Sample *profile_sample(const Profile *profile, guint32 index);
/* NULL if the sample's event has no counters. */
const guint64 *profile_counters(const Profile *profile, const Sample *sample);

/* One more than the highest id or index. */
guint32 profile_string_count(const Profile *profile);
guint32 profile_frame_count(const Profile *profile);
guint32 profile_stack_count(const Profile *profile);
guint32 profile_labels_count(const Profile *profile);
guint32 profile_event_count(const Profile *profile);
guint32 profile_sample_count(const Profile *profile);

/* About how much memory it holds. */
gsize profile_size(const Profile *profile);
