/* A change to a process, as the kernel reports it beside the samples. */
#pragma once

#include <glib.h>
#include <sys/types.h>

typedef enum {
	PROCESS_FORKED, /* a new process, or a new thread if `parent` is `pid` */
	PROCESS_EXECED,
	PROCESS_MAPPED, /* executable memory */
	PROCESS_EXITED, /* one thread */
	PROCESS_EVENTS_LOST,
	KERNEL_CODE_LOADED,
	KERNEL_CODE_UNLOADED,
} ProcessEventKind;

typedef struct {
	ProcessEventKind kind;
	guint64 time;
	pid_t pid, tid, parent;
	guint64 start, end, offset;
	dev_t device;
	guint64 inode;
	guint32 generation;
	const char *path; /* or the kernel code's name */
} ProcessEvent;
