/* The kernel spells every process's cgroups from the root of the reader's cgroup namespace. */
#pragma once

#include <glib.h>

/*
 * In a container that sees the host's processes, moves the caller to the cgroup namespace of the
 * host's first process. It stays in its cgroups. Call it before any thread is started.
 */
gboolean cgroup_namespace_leave(GError **error);
