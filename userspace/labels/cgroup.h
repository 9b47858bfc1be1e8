/* What the text of /proc/PID/cgroup says by itself. */
#pragma once

#include <glib.h>

#define CONTAINER_ID_LENGTH 64

typedef struct {
	char *path;		  /* in the most telling hierarchy, or "" */
	GPtrArray *container_ids; /* outermost first */
	char *pod_uid;		  /* or NULL */
	char *unit;		  /* the systemd service, without instance and suffix, or NULL */
} CgroupFacts;

void cgroup_facts_parse(CgroupFacts *facts, const char *cgroups);
void cgroup_facts_clear(CgroupFacts *facts);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(CgroupFacts, cgroup_facts_clear)

/* Is this an id as Docker, containerd, CRI-O and Podman make them? */
gboolean container_id_is_valid(const char *text);
