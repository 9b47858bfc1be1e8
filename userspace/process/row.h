/* What the table of processes keeps, for its own files alone. */
#pragma once

#include "process/table.h"

typedef struct ProcessRow ProcessRow;

struct ProcessRow {
	Process process; /* first, so that a process is its row */
	void (*free_state)(ProcessState *state);
	ProcessRow *earlier; /* what had the pid before */
	gboolean is_stamped;
	gboolean is_known; /* its mappings have been followed from the start, or scanned */
	gboolean main_thread_exited;
	guint threads;	 /* 0 if they have not been counted from the start */
	guint64 scanned; /* when its mappings were last read from /proc */
	guint scanned_length;
	guint64 doubted; /* from when events may have been lost, until /proc has been read again */
	guint64 active;
};

struct ProcessTable {
	StallGuard *guard;
	Objects *objects;
	const Clocks *clocks;
	ProcessObserver observer;
	GHashTable *by_pid; /* the latest holder of each */
	Root *last_root;
	guint64 scanned;
	guint64 gap_end; /* when events were last lost: /proc says nothing of the time before */
};
