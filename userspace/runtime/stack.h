/*
 * A user stack while runtimes name it. Each of a process's runtimes gets the frames in turn, leaf
 * first, and makes a new list of them, with its own frames named or put in.
 */
#pragma once

#include "base/clock.h"
#include "bpf/shared.h"
#include "profile/place.h"

/* Plumbing is a runtime's own machinery between two of the program's frames. */
typedef enum {
	PLUMBING_NO,
	PLUMBING_YES,	  /* left out, unless it is the leaf or the user asks for it */
	PLUMBING_BY_NAME, /* in a runtime's file, as Runtime.is_plumbing() says of its function */
	PLUMBING_IF_UNNAMED, /* likewise, and also if its function has no name */
} Plumbing;

/* Just one of the first three is set. */
typedef struct {
	guint64 address;    /* to be named by its file or, in generated code, by its JIT's files */
	Place *place;	    /* which the stack or a reader keeps alive */
	const __u64 *words; /* a runtime's frame that has yet to be read, with all of its span */
	guint64 sp, size;   /* each 0 if it is not known */
	guint8 owner;	    /* the enum runtime_kind that `words` are for */
	guint8 plumbing;
	guint8 is_loop; /* an interpreter's mark, for interleave() */
} StackFrame;

typedef struct RuntimeSample {
	StackFrame *frames;
	guint frame_count;
	const __u64 *side; /* this runtime's frames that are not on the stack; NULL if not walked */
	guint side_count;
	/* Frames whose `words` start here or later were stepped by userspace. NULL if none was. */
	const __u64 *late_words;
	const Clocks *clocks;
	guint64 time;
	guint32 tid;
	const char *thread;	  /* its name in the kernel, or NULL */
	guint64 new_object_class; /* only in the sample of a JVM's allocation */
	/* Only in a wait's sample: asks the kernel whether the thread has yet to run again. */
	gboolean (*is_asleep)(const struct RuntimeSample *sample);
} RuntimeSample;

typedef struct {
	GArray *frames, *read; /* the list that is being made, and the one that it is made from */
	GPtrArray *places;
	GPtrArray *attributes; /* the program's own labels: keys and values in turn */
	guint cut_attributes;  /* a reader adds those that it left out, or shortened */
	/* How the walk ended. A reader clears it if it has had to leave out the root's end. */
	gboolean is_whole;
	gboolean lacks_frames; /* a reader sets it if the stack should have its frames, and has none
				*/
	guint unnamed; /* a reader adds the frames whose names it could not read or confirm */
	char *thread; /* a reader may set it to the thread's name, as a GRefString of the stack's */
} RuntimeStack;

void runtime_stack_init(RuntimeStack *stack);
void runtime_stack_clear(RuntimeStack *stack);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(RuntimeStack, runtime_stack_clear)

/* Starts afresh with a walk's words, which must outlive that use of the stack. */
void runtime_stack_start(RuntimeStack *stack, const __u64 *words, guint count, gboolean is_whole);
/* Gives `sample` the frames so far, and starts a new list. */
void runtime_stack_pass(RuntimeStack *stack, RuntimeSample *sample);

void runtime_stack_keep(RuntimeStack *stack, const StackFrame *frame);
void runtime_stack_add_address(RuntimeStack *stack, guint64 address, Plumbing plumbing);
/* Takes a reference of its own. */
void runtime_stack_add_place(RuntimeStack *stack, Place *place, Plumbing plumbing);

/* Passes on all frames, for a reader that has only attributes to add. */
void runtime_stack_keep_all(RuntimeStack *stack, const RuntimeSample *sample);
/* In the key, what a matcher could not spell becomes '_'. Of one key, the last counts. */
void runtime_stack_add_attribute(RuntimeStack *stack, const char *key, gsize key_length,
				 const char *value, gsize value_length);
/* Hands them over as keys and values in turn; NULL if there are none. */
GStrv runtime_stack_take_attributes(RuntimeStack *stack);

/* How many words the frame that starts with `word` has. */
static inline guint word_span(guint64 word)
{
	return WORD_TAG(word) >= TAG_RUNTIME ? 1 + WORD_TAG(word) - TAG_RUNTIME : 1;
}
