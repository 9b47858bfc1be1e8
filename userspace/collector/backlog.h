/* The samples that are on their way, in a queue for each stage and within a bound of memory. */
#pragma once

#include "collector/pending.h"

typedef enum {
	BACKLOG_WALKING, /* waits for rules */
	BACKLOG_HELD,	 /* its names have not been asked for: one batch costs less than several */
	BACKLOG_UNNAMED, /* waits for names */
	BACKLOG_DONE,
} BacklogStage;

/* Takes a sample as far as it can go, which with `hurry` is to the end. */
typedef BacklogStage BacklogAdvance(void *context, Pending *pending, gboolean hurry);

/* Zeroed, but for the first three fields, it is empty. */
typedef struct {
	BacklogAdvance *advance;
	void *context;
	gsize max_bytes;
	gsize bytes;
	GQueue queues[BACKLOG_DONE];
} Backlog;

/* Frees its samples. */
void backlog_clear(Backlog *backlog);

/* Advances a sample that is in no queue, and takes it over unless it is of an open wait. */
void backlog_add(Backlog *backlog, Pending *pending);
/* Advances each sample of a stage. */
void backlog_resume(Backlog *backlog, BacklogStage stage, gboolean hurry);
/* Hurries samples until the rest fit, and returns how many. */
guint backlog_bound(Backlog *backlog);

/* The time of the oldest sample up to and with `stage`, or `time` if that is earlier. */
guint64 backlog_oldest(const Backlog *backlog, BacklogStage stage, guint64 time);
