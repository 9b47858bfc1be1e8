/* Finds where in a file a uprobe or a USDT probe goes. A confined worker reads the file. */
#pragma once

#include "capture/event_spec.h"
#include "object/object.h"

typedef struct {
	guint64 offset, semaphore;
	char *arguments; /* of a USDT probe, or NULL */
} ProbeSite;

typedef struct {
	int file;      /* held open, so that the probe goes in the file that was read */
	GArray *sites; /* at least one */
} ProbeSites;

/* Waits for the worker. */
ProbeSites *probe_sites_find(const EventSpec *spec, GError **error);
/* Likewise, for many searches with one worker. */
Objects *probe_sites_new_objects(GError **error);
ProbeSites *probe_sites_search(Objects *objects, const EventSpec *spec, GError **error);
/* Where calls of a function that was found end: a new array of ProbeSite, or NULL if unsure. */
GArray *probe_sites_returns(Objects *objects, const ProbeSites *function);
void probe_sites_free(ProbeSites *sites);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ProbeSites, probe_sites_free)
