/* Whose process is this? Labels from its cgroups and from the files that runtimes leave. */
#pragma once

#include <glib.h>
#include <sys/types.h>

#include "base/root.h"

#define LABEL_SERVICE "service"

typedef struct Labeller Labeller;

/* Looks for the node's files under /proc/1/root, /host and /. */
Labeller *labeller_new(void);
/* The same under other directories. The list ends with NULL. */
Labeller *labeller_new_under(const char *const *directories);
void labeller_free(Labeller *labeller);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Labeller, labeller_free)

typedef struct {
	pid_t pid;
	const char *cgroups;	/* the text of /proc/PID/cgroup, or "" */
	const char *executable; /* its path, or "" for a kernel thread */
	Root *root;		/* may be NULL */
} LabelSubject;

/*
 * A new NULL-terminated list of keys and values in turn: service, cgroup, and where they apply
 * container, container_id, pod and namespace. The process may have exited already.
 */
GStrv labeller_describe(Labeller *labeller, const LabelSubject *subject);
