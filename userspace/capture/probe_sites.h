/* Finds where in a file a uprobe or a USDT probe goes. A confined worker reads the file. */
#pragma once

#include "capture/event_spec.h"

typedef struct {
	guint64 offset, semaphore;
} ProbeSite;

typedef struct {
	int file;      /* held open, so that the probe goes in the file that was read */
	GArray *sites; /* at least one */
} ProbeSites;

/* Waits for the worker. */
ProbeSites *probe_sites_find(const EventSpec *spec, GError **error);
void probe_sites_free(ProbeSites *sites);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ProbeSites, probe_sites_free)
