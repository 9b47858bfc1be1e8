/* Where cgroups are in the file system. Each function gives a new string. */
#pragma once

#include <glib.h>
#include <sys/types.h>

gboolean cgroup_exists(const char *directory);

/* The directory for a user's spelling: a directory, or a path as /proc/PID/cgroup gives it. */
char *cgroup_find(const char *path, GError **error);

/* The directory above, or NULL at the top of what is mounted. */
char *cgroup_parent(const char *directory);

/* A task's path in cgroup v2, as /proc gives it. NULL if the task is gone or there is no v2. */
char *cgroup_path_of(pid_t task);
/* The directory for such a path, or NULL if it is not mounted here. */
char *cgroup_directory_of(const char *path);

/* The deepest directory that holds both of these. */
char *cgroup_around(const char *one, const char *other);

/* A new set of the ids that these files, such as "cgroup.procs", list there and below. */
GHashTable *cgroup_members(const char *directory, const char *const *files);
