/*
 * A sample on its way to a profile. Its head is fixed at intake. Its stack has a type for each
 * stage: RawStack, WalkedStack, ResolvedStack and NamedStack.
 */
#pragma once

#include "bpf/event_types.h"
#include "collector/causes.h"
#include "collector/identity.h"
#include "runtime/stack.h"

typedef struct ResolvedStack ResolvedStack;

/* What follows the stack of a stretch of a wait. */
typedef enum {
	SEQUEL_NONE,
	SEQUEL_RUNNABLE,
	SEQUEL_PARKED, /* a goroutine, for its `reason` */
	SEQUEL_NOT_WOKEN,
	SEQUEL_NOT_SEEN, /* no wait: memory in RAM that no sample accounts for */
	SEQUEL_WAKER,	 /* its stack, if there is one, or else what `waker` says */
} SequelKind;

typedef struct {
	SequelKind kind;
	enum waker waker;
	ResolvedStack *stack;
	union {
		char thread[16]; /* the stack's; "" for the idle task */
		char reason[32];
	};
} Sequel;

typedef struct {
	Process *process;
	ProcessLabels *labels; /* as they were at the sample */
	guint32 tid, cpu;
	char thread[16];
	guint source;
	guint64 time, duration, weight;
	guint32 count;
	gint64 wall;
	guint64 counters[MAX_COUNTERS];
	struct perf_map_version perf_map;
	struct wait_id wait; /* zero unless it is a wait's */
	Sequel sequel;
	gboolean has_user_stack, was_walked_in_kernel;
	gboolean is_oom_killed; /* it is of the last live set of such a process */
	gboolean is_preview;	/* of a wait so far, which will be charged in earnest later */
	gboolean has_hooks;	/* its kernel stack begins in the code that called our program */
	gboolean is_repeat; /* a further charge to a held stack, which did not come through the ring
			     */
} SampleHead;

/* A head holds a reference to its process, its labels and its sequel's stack. */
SampleHead sample_head_copy(const SampleHead *head);
void sample_head_clear(SampleHead *head);

/* The record as the kernel sent it. Free it with g_free(). */
typedef struct {
	gsize size;
	struct sample_record record;
	__u64 words[];
} RawStack;

static inline const __u64 *raw_side_words(const RawStack *raw)
{
	return raw->words + raw->record.kernel_words;
}

static inline const __u64 *raw_user_words(const RawStack *raw)
{
	return raw_side_words(raw) + raw->record.side_words;
}

/* The user stack's words, to the end. It borrows them from a RawStack or an Unwinder. */
typedef struct {
	const RawStack *raw;
	const __u64 *words;
	guint count;
	guint kernel_count; /* how many of them the kernel stepped, by what it knew then */
	Truncation cut;
} WalkedStack;

typedef enum {
	ITEM_KERNEL,
	ITEM_FILE,
	ITEM_GENERATED,
	ITEM_PLACE,
} ItemKind;

/* A frame that no longer depends on its process's mappings. It holds its object or place. */
typedef struct {
	guint8 kind, plumbing;
	guint8 runtime;	 /* the enum runtime_kind whose own file it is in, or 0 */
	guint64 address; /* in a file, its offset */
	union {
		Object *object;
		Place *place;
	};
} StackItem;

/* It is counted, since a held stack is charged many times. */
struct ResolvedStack {
	Truncation cut;
	guint unnamed;	  /* frames of runtimes that could not be confirmed */
	GStrv attributes; /* the program's own labels: keys and values in turn; or NULL */
	guint cut_attributes;
	gboolean has_inlined_items; /* an inlined call has an item of its own, so each is one frame
				     */
	guint awaited;		    /* 1 + an item that had no name at the last try, or 0 */
	char *thread;		    /* the name that a runtime gave it, as a GRefString; or NULL */
	guint length;
	StackItem items[]; /* leaf first */
};

ResolvedStack *resolved_stack_new(guint room);
ResolvedStack *resolved_stack_ref(ResolvedStack *stack);
void resolved_stack_unref(ResolvedStack *stack);

#define UNKNOWN_NAME "[unknown]"

/* A stack of the output's profile. */
typedef struct {
	StackId id;
	Truncation cut;
	guint late_names, unnamed;
	const ResolvedStack *source; /* borrowed, for its labels */
} NamedStack;
