/*
 * A language runtime. Each has a walker in bpf/runtime/, which turns its frames into words, and a
 * reader here, which tells the walker where things are and turns the words into names. To add one,
 * write those two, and list it in enum runtime_kind, bpf/runtime.h and runtime/runtimes.c.
 */
#pragma once

#include "bpf/walk.h"
#include "process/process.h"
#include "profile/place.h"
#include "runtime/languages.h"

typedef struct {
	Process *process; /* outlives the reader's state, which must not hold a reference */
	Object *object;	  /* the file that has the runtime's marker */
	guint64 bias;	  /* a symbol's address in the process, less its address as linked */
	GData **common;	  /* where a reader keeps what all its processes share; outlives them */
} RuntimeSubject;

/* What the subject's runtime keeps in `common` under a name. `make` makes it the first time. */
void *runtime_common(const RuntimeSubject *subject, const char *name, void *(*make)(void),
		     GDestroyNotify free);

typedef enum {
	ATTACH_WAITING, /* for an answer about an object; samples are held meanwhile */
	ATTACH_LATER,	/* the runtime has yet to set itself up, or its file cannot be read just now
			 */
	ATTACH_FAILED,	/* for good; the error is shown to the user, once */
	ATTACH_DONE,
} Attach;

typedef struct RuntimeSample {
	const __u64 *side, *words; /* as bpf/shared.h describes them */
	guint side_count, word_count;
	guint64 time;
	guint32 tid;
	/* Only in a wait's sample: asks the kernel whether the thread has yet to run again. */
	gboolean (*is_asleep)(const struct RuntimeSample *sample);
} RuntimeSample;

typedef enum {
	PLUMBING_NO,
	PLUMBING_YES,	     /* left out, unless it is the leaf or the user asks for it */
	PLUMBING_BY_NAME,    /* as Runtime.is_plumbing() says of its function */
	PLUMBING_IF_UNNAMED, /* likewise, and also if its function has no name */
} Plumbing;

/* Takes a sample's frames, leaf first. */
typedef struct RuntimeStack RuntimeStack;

struct RuntimeStack {
	/* A frame to be named by its file or, in generated code, by a perf map or jitdump. */
	void (*add_address)(RuntimeStack *stack, guint64 address, Plumbing plumbing);
	/* Takes a reference of its own. */
	void (*add_place)(RuntimeStack *stack, Place *place, Plumbing plumbing);
	/* How the walk ended. A reader clears it if frames are missing, or sets it at its root. */
	gboolean is_whole;
	guint unnamed; /* a reader adds the frames whose names it could not read or confirm */
};

typedef struct {
	const char *name;   /* as --runtimes spells it */
	const char *marker; /* a symbol that the runtime's own file exports, and no other */
	enum runtime_kind kind;
	Language language;
	gboolean reads_ended; /* attach() is tried even if the process has ended */
	/*
	 * Fills in `entry`, but for its kind and object. `*state` starts as NULL and is kept
	 * between tries. Whatever the result, detach() gets it if it is set.
	 */
	Attach (*attach)(const RuntimeSubject *subject, void **state, struct runtime_entry *entry,
			 GError **error);
	void (*detach)(void *state);
	/* Runs after each sample has been read. TRUE if it has changed `entry`. May be NULL. */
	gboolean (*update)(void *state, struct runtime_entry *entry);
	/* The walker's step, as compiled for userspace. */
	int (*step)(struct walk *walk);
	/* Runs as soon as a sample's walk has ended. */
	void (*read)(void *state, const RuntimeSample *sample, RuntimeStack *stack);
	gboolean (*is_plumbing)(const char *function);
} Runtime;

#define RUNTIME_DECLARATION(name, kind, frame_kind) extern const Runtime name##_runtime;
RUNTIMES(RUNTIME_DECLARATION)

/* The list ends with NULL. */
extern const Runtime *const runtimes[];

/* How many words the frame that starts with `word` has. */
static inline guint word_span(guint64 word)
{
	return WORD_TAG(word) >= TAG_RUNTIME ? 1 + WORD_TAG(word) - TAG_RUNTIME : 1;
}
