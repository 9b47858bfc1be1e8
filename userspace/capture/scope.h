/* Opens a perf event on all of a target: its threads, or every CPU for a cgroup or the host. */
#pragma once

#include <linux/perf_event.h>

#include "capture/target.h"

typedef struct Scope Scope;

/* Checks that the target exists. */
Scope *scope_new(const Target *target, GError **error);
void scope_free(Scope *scope);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Scope, scope_free)

/* TRUE if events follow tasks; FALSE if they sit on CPUs. */
gboolean scope_follows_tasks(const Scope *scope);

TargetKind scope_kind(const Scope *scope);
/* Of pid_t: the command, or the processes that were named. */
const GArray *scope_pids(const Scope *scope);
/* The cgroup's directory, or NULL. */
const char *scope_cgroup(const Scope *scope);
/* A new set of the ids of the threads that those processes, or the cgroup, have now. */
GHashTable *scope_threads(const Scope *scope);

/* Readable from when the cgroup may have been made anew until the news is taken. May be -1. */
int scope_fd(const Scope *scope);
void scope_take_news(Scope *scope);
/* TRUE, once, if events must be opened again: a CPU came on, or the cgroup was made anew. */
gboolean scope_has_changed(Scope *scope);

typedef struct {
	int fd;
	int cpu; /* -1 for any */
} OpenEvent;

/*
 * An array of OpenEvents, which closes them when it is freed. With `per_cpu`, each is bound to one
 * CPU, as it must be to have a ring. The scope sets `inherit`, `disabled` and `enable_on_exec`.
 * `name` is for messages. On failure errno has the kernel's reason.
 */
GArray *scope_open(Scope *scope, struct perf_event_attr attr, gboolean per_cpu, const char *name,
		   GError **error);

/* Starts the events, unless they are to start at the command's exec. */
void scope_enable(const Scope *scope, GArray *events);

/* perf_event_open(), with the size and our clock filled in. */
int scope_open_one(struct perf_event_attr attr, pid_t pid, int cpu, unsigned long flags);
