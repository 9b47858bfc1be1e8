/* A change to a process, as the kernel reports it beside the samples. */
#pragma once

#include <glib.h>
#include <sys/types.h>

#include "object/object.h"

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

/* Of the file that a PROCESS_MAPPED event names, without the time. */
static inline ObjectOrigin process_event_origin(const ProcessEvent *event, Root *root)
{
	return (ObjectOrigin){
		.pid = event->tid,
		.start = event->start,
		.end = event->end,
		.device = event->device,
		.inode = event->inode,
		.generation = event->generation,
		.path = event->path,
		.root = root,
	};
}
