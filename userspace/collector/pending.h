/* A sample on its way from the ring to a profile. It first waits for rules, and then for names. */
#pragma once

#include "capture/waits.h"
#include "collector/causes.h"
#include "runtime/runtime.h"

typedef enum {
	ITEM_KERNEL,
	ITEM_FILE,
	ITEM_GENERATED,
	ITEM_PLACE,
} ItemKind;

/* A frame that is yet to be named. It holds a reference to its object or place. */
typedef struct {
	ItemKind kind;
	Plumbing plumbing;
	guint64 address; /* in a file, its offset */
	union {
		Object *object;
		Place *place;
	};
} Item;

typedef struct Walker Walker;

typedef struct {
	GList link;
	Process *process;
	const Runtime *runtime; /* that read its frames, or NULL */
	struct sample_record record;
	gint64 wall;
	guint64 arrived;    /* when its patience began */
	gboolean has_hooks; /* its kernel stack begins in the code that called our program */
	/* A wait's stack is delivered for each stretch of it, with that time as the weight. */
	struct {
		gboolean is_wait, is_open;
		gboolean is_pinned; /* its names no longer depend on its time */
		gboolean is_parked; /* it is in no queue, until more time is due */
		gboolean was_delivered;
		guint64 due;	     /* when the undelivered stretch ended */
		guint64 length;	     /* of that stretch */
		const Waits *kernel; /* which knows whether it goes on */
	} wait;
	/* Until the walk has ended: */
	__u64 *body; /* what follows the record in the ring */
	gsize body_size;
	Walker *walker;
	/* From then on: */
	GArray *items; /* leaf first */
	guint blocked; /* 1 + an item that had no name at the last try, or 0 */
	Truncation cut;
	guint late_names, unnamed_by_runtime;
	gsize bytes; /* as last counted towards the backlog */
} Pending;

/* Copies the record. */
Pending *pending_new(const struct sample_record *record, gsize size, Process *process);
/* Its walker must have been freed. */
void pending_free(Pending *pending);

gsize pending_size(const Pending *pending);

static inline const __u64 *pending_user_words(const Pending *pending)
{
	return pending->body + pending->record.kernel_words + pending->record.side_words;
}

/*
 * Ends the walk: turns the kernel's addresses and these user words into items, and lets go of the
 * body. `pending->runtime` reads the words with `state`, if it is set.
 */
void pending_itemize(Pending *pending, const __u64 *words, guint count, void *state);
