/* What the text of /proc/PID/cgroup says by itself. */
#pragma once

#include <glib.h>

#define CONTAINER_ID_LENGTH 64

typedef struct {
	char *path;		  /* in the most telling hierarchy, or "" */
	GPtrArray *container_ids; /* outermost first */
	char *pod_uid;		  /* or NULL */
	char *unit; /* the Nomad task, or systemd service without instance and suffix, or NULL */
	char *lxc;  /* the container's name, or NULL */
} CgroupFacts;

void cgroup_facts_parse(CgroupFacts *facts, const char *cgroups);
void cgroup_facts_clear(CgroupFacts *facts);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(CgroupFacts, cgroup_facts_clear)

/* Is this an id as Docker, containerd, CRI-O and Podman make them? */
gboolean container_id_is_valid(const char *text);

/* The UUID that Nomad gives an allocation, as a regular expression. */
#define NOMAD_ALLOCATION "[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"

/* A new copy of what the first group of `pattern` matches in `text`, or NULL. */
char *name_part(const char *pattern, const char *text);
