/*
 * Calls that wait for another process: those that read its memory or take its mmap lock. A page
 * fault on a stalled FUSE or NFS mount holds them for as long as it lasts, and no signal ends that.
 * So a thread of the guard makes the call, and is left behind if it sleeps. The process then counts
 * as stalled, and its calls fail at once, until that thread comes back.
 *
 * All calls come from one thread. With a NULL guard they are made directly.
 */
#pragma once

#include <glib.h>
#include <sys/types.h>
#include <sys/uio.h>

typedef struct StallGuard StallGuard;

/* No thread starts until one is needed. */
StallGuard *stall_guard_new(void);
void stall_guard_free(StallGuard *guard);

/*
 * Runs `call`, which must touch nothing but `job`. After FALSE the job is no longer the caller's:
 * `discard` gets it, now or on another thread.
 */
gboolean stall_guard_run(StallGuard *guard, pid_t pid, void (*call)(void *job), void *job,
			 GDestroyNotify discard);

/* Reads ranges of a process's memory through one of its threads, up to the first that fails. */
gsize stall_guard_read(StallGuard *guard, pid_t pid, pid_t tid, const struct iovec *ranges,
		       guint count, void *buffer);

gboolean stall_guard_is_stalled(StallGuard *guard, pid_t pid);
/* How many calls have been left behind. */
guint64 stall_guard_stalls(const StallGuard *guard);
