/* What /proc says of a process now. */
#pragma once

#include <glib.h>
#include <sys/types.h>

#include "base/stall_guard.h"
#include "process/event.h"

/* The text of /proc/PID/NAME, or NULL. */
char *procfs_read(pid_t pid, const char *name);

/* The ids of a process's threads, as pid_t; none if it is gone. */
GArray *procfs_threads(pid_t pid);

/* FALSE once its last thread has exited. */
gboolean procfs_is_alive(pid_t pid);

/* A thread that still has the process's memory: the main one, unless that has exited. 0 if none. */
pid_t procfs_live_thread(pid_t pid);

/* The path of the program that a thread runs, or NULL. */
char *procfs_executable(pid_t tid);

/* The ids of all processes, as pid_t. */
GArray *procfs_processes(void);

/*
 * Reports each executable mapping as a PROCESS_MAPPED event with no time, in address order. FALSE
 * if the list could not be read.
 */
gboolean procfs_scan(StallGuard *guard, pid_t pid, pid_t tid,
		     void (*report)(void *context, const ProcessEvent *event), void *context);

/* Likewise for the one mapping, of any kind, that holds an address. */
void procfs_scan_at(StallGuard *guard, pid_t pid, pid_t tid, guint64 address,
		    void (*report)(void *context, const ProcessEvent *event), void *context);

/* The start of the first mapping of any kind whose line holds `name`, or 0. */
guint64 procfs_find_mapping(StallGuard *guard, pid_t pid, pid_t tid, const char *name);

/* Where the program's headers are in its memory, and how many. Sets nothing on failure. */
void procfs_program_headers(StallGuard *guard, pid_t pid, pid_t tid, guint64 *address,
			    guint64 *count);
