/* One program as run by one process, from its fork or exec until its next exec or its exit. */
#pragma once

#include <glib.h>
#include <sys/types.h>

#include "base/root.h"
#include "bpf/shared.h"
#include "process/space.h"

/* Where the layers above keep what they know of a process. */
typedef enum {
	SLOT_LABELS,
	SLOT_KERNEL_ENTRY,
	SLOT_RUNTIME,
	SLOT_JIT,
	SLOT_COUNT
} ProcessSlot;

typedef struct Process Process;

struct Process {
	pid_t pid;
	pid_t thread; /* one that was alive lately, through which /proc shows the memory */
	guint64 born;
	guint64 ended; /* 0 while it runs */
	Space *space;
	Root *root;	  /* may be NULL */
	char *executable; /* its path, or NULL */
	char *cgroups;	  /* /proc/PID/cgroup as last read from it or an ancestor; a GRefString */
	struct {
		void *data;
		GDestroyNotify free;
	} slots[SLOT_COUNT];

	/* The rest is the table's. */
	Process *earlier; /* what had the pid before */
	struct process_stamp stamp;
	gboolean is_stamped;
	gboolean is_known; /* its mappings have been followed from the start, or scanned */
	gboolean main_thread_exited;
	guint threads;	 /* 0 if they have not been counted from the start */
	guint64 scanned; /* when its mappings were last read from /proc */
	guint scanned_length;
	guint64 doubted; /* from when events may have been lost, until /proc has been read again */
	guint64 active;
};

Process *process_new(pid_t pid, guint64 born);
Process *process_ref(Process *process);
void process_unref(Process *process);

/* What a slot holds, which is made of `size` zero bytes if it is empty. `free` is given that. */
void *process_slot(Process *process, ProcessSlot slot, gsize size, GDestroyNotify free);

/* Reads its memory as it is now, all of `size` or nothing. Fails once it is known to have ended. */
gboolean process_read(const Process *process, guint64 address, void *buffer, gsize size);
