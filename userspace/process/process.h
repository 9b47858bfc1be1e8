/* One program as run by one process, from its fork or exec until its next exec or its exit. */
#pragma once

#include <glib.h>
#include <sys/types.h>

#include "base/root.h"
#include "base/stall_guard.h"
#include "bpf/shared.h"
#include "process/space.h"

/* What the table's user keeps for each process. */
typedef struct ProcessState ProcessState;

/* Only the process table writes to it, but for the last two fields. */
typedef struct {
	pid_t pid;
	pid_t thread; /* one that was alive lately, through which /proc shows the memory */
	guint64 born;
	guint64 ended;		    /* 0 while it runs */
	struct process_stamp stamp; /* that of its last sample, or zero */
	gboolean was_seen_starting;
	Space *space;
	Root *root;	  /* may be NULL */
	char *executable; /* its path, or NULL */
	StallGuard *guard;
	ProcessState *state;
	gboolean is_kept; /* even when idle, since its state cannot be found out again */
} Process;

/* Reads its memory as it is now, all of `size` or nothing. Fails once it is known to have ended. */
gboolean process_read(const Process *process, guint64 address, void *buffer, gsize size);
/* Likewise for several ranges, which follow each other in `buffer`. */
gboolean process_gather(const Process *process, const struct iovec *ranges, guint count,
			void *buffer);
/* Whether an earlier read has yet to return. Until it has, all others fail. */
gboolean process_is_stalled(const Process *process);

/* Where its program keeps the address of the loader's r_debug, or 0. */
guint64 process_loader_slot(const Process *process);
