/* What /proc says of a process now. */
#pragma once

#include <glib.h>
#include <sys/types.h>

#include "process/event.h"

/* The text of /proc/PID/NAME, or NULL. */
char *procfs_read(pid_t pid, const char *name);

/* The ids of a process's threads, as pid_t; none if it is gone. */
GArray *procfs_threads(pid_t pid);

/* FALSE once its last thread has exited. */
gboolean procfs_is_alive(pid_t pid);

/* A thread that still has the process's memory: the main one, unless that has exited. 0 if none. */
pid_t procfs_live_thread(pid_t pid);

/* Reports each executable mapping as a PROCESS_MAPPED event with no time, in address order. */
void procfs_scan(pid_t pid, pid_t tid, void (*report)(void *context, const ProcessEvent *event),
		 void *context);

/* Reads a process's memory, all of `size` or nothing. */
gboolean procfs_read_memory(pid_t tid, guint64 address, void *buffer, gsize size);
