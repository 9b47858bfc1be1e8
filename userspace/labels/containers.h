/*
 * Names from the files that container runtimes and the kubelet leave on a node. `node` is a
 * descriptor of the node's root directory. Each search fills in only what is still missing.
 */
#pragma once

#include <glib.h>

typedef struct {
	char *id, *container, *pod, *namespace; /* each may be NULL */
	char *service; /* where an orchestrator other than Kubernetes names it */
} ContainerNames;

void container_names_clear(ContainerNames *names);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(ContainerNames, container_names_clear)

/* A container of containerd, CRI-O, Docker or Podman. FALSE if none of them knows the id. */
gboolean container_names_by_id(ContainerNames *names, int node, const char *id);

/* The pod and its namespace, whatever the runtime. */
gboolean container_names_by_pod(ContainerNames *names, int node, const char *uid);

/*
 * A container that runc or crun started directly, whose cgroup can have any name. `unsettled` is
 * set if one is being created, so that the answer may be different in a moment.
 */
gboolean container_names_by_cgroup(ContainerNames *names, int node, const char *path,
				   gboolean *unsettled);
/* Cheap to take, and different whenever such a container has come or gone. */
guint64 container_states_stamp(int node);
