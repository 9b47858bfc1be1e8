/*
 * The open questions of one file for one reader make a task, which goes back and forth between that
 * reader and the workers that fetch the files it needs. This is its life, and what a failure does
 * to it.
 */
#pragma once

#include "object/fetching.h"

struct Task {
	Object *object;
	Role reader;
	GList link;
	Stage stage;
	gboolean queued;   /* or else a worker has it */
	GPtrArray *urgent; /* questions that stacks wait for */
	GQueue others;
	GPtrArray *asked;
	FileNeeds needs;
	Fd fd_queue;
	guint rounds;
};

/* Queues a question, or fails it at once if the file has failed lately. */
void tasks_ask(Object *object, Entry *entry);
/* Has the opener look for the file of an object whose identity is unknown. */
void tasks_find(Object *object);
/* Drops every task. */
void tasks_clear(Objects *objects);

void task_enqueue(Task *task, Stage stage, gboolean first);
void task_dequeue(Task *task);
void task_set_fd_queue(Task *task, Fd fd_queue);
Entry *task_next_question(Task *task);
/* Puts back the questions of the last request, from `first` on. */
void task_recall_questions(Task *task, guint first);
/* Queues a task for its next step, or ends it if there is none. */
void task_advance(Task *task);
void task_want(Task *task, const Wanted *wanted);
/* The tasks of one group are likely to stall together. 0 is no group. */
guint64 task_stall_group(const Task *task);

/* Ends it. Its questions fail until the back-off is over. */
void task_fail(Task *task, Cause cause);
/* Its worker has died or hung. It goes on without what it was waiting for, if it can. */
void task_take_loss(Task *task, Cause cause);
/* The reader goes on without a debug file, and its answers stand only until the next try. */
void task_do_without(const Task *task, Cause cause);
/* Each cause counts once for a file. */
void object_count_cause(Object *object, Cause cause);
