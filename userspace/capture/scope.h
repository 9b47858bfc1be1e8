/*
 * Opens a perf event for a target, on every CPU. An event that follows a task would start afresh in
 * each thread and end at a setuid exec. So for a command or processes too, events sit on a cgroup:
 * the smallest that holds them all. capture/family.h keeps its other tasks out.
 */
#pragma once

#include <linux/perf_event.h>

#include "capture/target.h"

typedef struct Scope Scope;

/* Checks that the target exists. */
Scope *scope_new(const Target *target, GError **error);
void scope_free(Scope *scope);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Scope, scope_free)

/* TRUE if the target is a command or processes. */
gboolean scope_follows_tasks(const Scope *scope);

TargetKind scope_kind(const Scope *scope);
/* Of pid_t: the command, or the processes that were named and then their descendants. */
const GArray *scope_pids(const Scope *scope);
/* The directory of the cgroup that the events sit on, or NULL for the whole host. */
const char *scope_cgroup(const Scope *scope);
/* A new set of the ids of the threads that those processes, or the cgroup, have now. */
GHashTable *scope_threads(const Scope *scope);

/* Readable from when the cgroup may have been made anew until the news is taken. May be -1. */
int scope_fd(const Scope *scope);
gboolean scope_take_news(Scope *scope);
/* TRUE, once, if events must be opened again: a CPU came on, or the cgroup was made anew. */
gboolean scope_has_changed(Scope *scope);
/* Takes in this task's cgroup. TRUE if that is news, and events must be opened again. */
gboolean scope_widen(Scope *scope, pid_t task);

typedef struct {
	int fd;
	int cpu;
} OpenEvent;

/*
 * An array of OpenEvents, which closes them when it is freed. They have yet to be enabled. `name`
 * is for messages. On failure errno has the kernel's reason.
 */
GArray *scope_open(Scope *scope, struct perf_event_attr attr, const char *name, GError **error);
void scope_enable(GArray *events);

/* perf_event_open(), with the size and our clock filled in. */
int scope_open_one(struct perf_event_attr attr, pid_t pid, int cpu, unsigned long flags);
