/*
 * The worker processes, seen from the main one. A role normally has one worker. When that one is
 * late with a job another is started, so a slow or stalled file holds up nobody else.
 */
#pragma once

#include "worker/message.h"
#include "worker/protocol.h"

typedef struct Pool Pool;
typedef struct Worker Worker;

/* Ends a job with the worker's reply, or with NULL and a cause. FALSE has the worker killed. */
typedef gboolean PoolDone(void *job, Inbox *reply, Cause cause);

typedef struct {
	PoolDone *done;
	void *job;
	guint64 group; /* see pool_count_late() */
} PoolJob;

Pool *pool_new(GError **error);
/* Jobs under way do not end. */
void pool_free(Pool *pool);

int pool_fd(const Pool *pool);
/* Takes in replies. */
void pool_dispatch(Pool *pool);
/* Makes pool_fd() readable. */
void pool_wake(Pool *pool);
/* Kills the workers that hang, and lets idle ones go. */
void pool_tidy(Pool *pool);
/* Lets go of the role's workers that have no job. */
void pool_dismiss(Pool *pool, Role role);
/* What each reader that starts from now on may allocate. */
void pool_set_cap(Pool *pool, gsize cap);
const char *pool_problem(const Pool *pool);

/*
 * An idle worker: the one numbered `liked` unless it is late. NULL means "not now", and pool_fd()
 * becomes readable when it is worth asking again; with `failed` set, none can be started.
 */
Worker *pool_take(Pool *pool, Role role, guint32 liked, gboolean *failed);
guint32 worker_serial(const Worker *worker);
/* Starts a job. FALSE if the worker turns out to be dead. */
gboolean worker_give(Worker *worker, PoolJob job, GByteArray *request, const int *fds,
		     guint fd_count);
/* How many of the role's workers are late with a job of this group. */
guint pool_count_late(Pool *pool, Role role, guint64 group);
/* Sends a request that has no reply to all of the role's workers that are not late. */
void pool_tell(Pool *pool, Role role, GByteArray *request);
