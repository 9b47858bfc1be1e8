/*
 * Gets questions answered. The open questions of one file for one reader make a task, which goes
 * back and forth between that reader and the workers that fetch the files it needs.
 */
#pragma once

#include "object/state.h"

/* The pool's PoolDone. */
gboolean schedule_done(void *job, Inbox *reply, Cause cause);
/* Drops every task. */
void schedule_clear(Objects *objects);

/* Queues a question, or fails it at once if the file has failed lately. */
void schedule_ask(Object *object, Entry *entry);
/* Has the opener look for the file of an object whose identity is unknown. */
void schedule_find(Object *object);

/* Gives work to the workers that are free. */
void schedule_run(Objects *objects);
/* Gives parked tasks another chance. */
void schedule_tidy(Objects *objects);
