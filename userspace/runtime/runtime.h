/*
 * A language runtime. Each has a walker in bpf/runtime/NAME.h, which turns its frames into words,
 * and a reader in runtime/NAME/, which tells the walker where things are and turns the words into
 * names. To add one, write those two and add a row to bpf/runtimes.h.
 */
#pragma once

#include "base/notices.h"
#include "bpf/walk.h"
#include "process/process.h"
#include "runtime/cache.h"
#include "runtime/languages.h"
#include "runtime/stack.h"

typedef struct {
	Process *process; /* outlives the reader's state, which must not hold a reference */
	Object *object;	  /* the file that has the runtime's marker */
	guint64 bias;	  /* a symbol's address in the process, less its address as linked */
	/* These outlive all processes. */
	NameCache *names; /* for all runtimes: a key's first word is 0, an address or a hash */
	Notices *notices;
	GData **common; /* see runtime_common() */
} RuntimeSubject;

/* What all processes of one runtime share, under a name. `make` makes it the first time. */
void *runtime_common(const RuntimeSubject *subject, const char *name, void *(*make)(void),
		     GDestroyNotify free);

typedef enum {
	ATTACH_WAITING, /* for an answer about an object; samples are held meanwhile */
	ATTACH_LATER,	/* the runtime has yet to set itself up, or its file could not be read */
	ATTACH_FAILED,	/* for good; the error is shown to the user, once */
	ATTACH_DONE,
} Attach;

typedef struct {
	const char *name;    /* as --runtimes spells it, and as its programs' names contain it */
	const char *program; /* another word by which its programs are known, or NULL */
	/*
	 * A symbol that the runtime's own file exports, and no other. If it is a function, a stack
	 * that passes through it is not whole without the runtime's frames.
	 */
	const char *marker;
	/* In place of a marker: ANSWER_READY for the runtime's own file. May be NULL. */
	Answer (*recognise)(Object *object);
	enum runtime_kind kind;
	Language language;
	/*
	 * Its frames are lost unless the kernel knows of it at the sample. It is attached as soon
	 * as its file is mapped, and even after the process has ended.
	 */
	gboolean is_urgent;
	/*
	 * Fills in `entry`, but for its kind, object and bias. `*state` starts as NULL and is kept
	 * between tries. Whatever the result, detach() gets it if it is set.
	 */
	Attach (*attach)(const RuntimeSubject *subject, void **state, struct runtime_entry *entry,
			 GError **error);
	void (*detach)(void *state);
	/* Runs before each sample is walked. TRUE if it has changed `entry`. May be NULL. */
	gboolean (*prepare)(void *state, struct runtime_entry *entry);
	/* Runs after each sample has been read. TRUE if it has changed `entry`. May be NULL. */
	gboolean (*update)(void *state, struct runtime_entry *entry);
	/* The walker's step, as compiled for userspace. NULL if it claims no code. */
	int (*step)(struct walk *walk);
	/* Runs as soon as a sample's walk has ended. It passes on the frames that are not its own.
	 */
	void (*read)(void *state, const RuntimeSample *sample, RuntimeStack *stack);
	/* Whether a function of the runtime's own file only passes calls on. NULL if it gives no
	 * frames, but only attributes. */
	gboolean (*is_plumbing)(const char *function);
	/*
	 * The bytes that one process's own caches take, and dropping some or all of them. Without
	 * `must`, caches that would only be filled again at once may stay. Both may be NULL.
	 */
	gsize (*size)(const void *state);
	void (*shed)(void *state, guint64 now, gboolean must);
} Runtime;

#define RUNTIME_DECLARATION(name, kind, frame_kind) extern const Runtime name##_runtime;
RUNTIMES(RUNTIME_DECLARATION)

/* `kind` is not RUNTIME_NONE. */
const Runtime *runtime_of(enum runtime_kind kind);
