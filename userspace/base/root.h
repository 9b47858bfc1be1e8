/*
 * A process's root directory, held open so that its files can be found after it has exited. Holding
 * one keeps its mount busy.
 */
#pragma once

#include <glib.h>
#include <sys/types.h>

typedef struct Root Root;

/* NULL if the process is gone. Returns a new reference to `likely` (or NULL) if it is the same. */
Root *root_of_process(pid_t pid, Root *likely);
Root *root_ref(Root *root);
void root_unref(Root *root);

/* An O_PATH descriptor, which the root owns. */
int root_fd(const Root *root);

/* Opens a path as if `directory` were the root, so that no link leads out. -1 on failure. */
int open_below(int directory, const char *path, int flags, guint64 resolve_flags);
