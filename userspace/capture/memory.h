/* What a source of `alloc`, `heap` or `rss` has beyond others. */
#pragma once

#include "capture/allocators.h"
#include "capture/event_spec.h"
#include "capture/hooks.h"
#include "capture/scope.h"

/* Start from zeroes, but for the first two. */
typedef struct {
	const char *program; /* a command's; may be NULL */
	gboolean continuous;
	AllocatorMethod origin; /* where the samples come from; it has a description once started */
	guint found; /* on a cgroup or the host, a bit for each HeapSource that a process has had */
} MemorySource;

void memory_plan(const EventSpec *spec, const Scope *scope, ProgramSet *program_set);
/* Attaches all but the perf event of `rss`. */
gboolean memory_start(MemorySource *memory, const EventSpec *spec, const Scope *scope, Hooks *hooks,
		      GError **error);
/* Makes every probe on an allocator do nothing, as detaching them all can take seconds. */
void memory_stop(const Hooks *hooks);
/* A new message that names the source and its cost. `sampling` is the nanoseconds spent on stacks.
 */
char *memory_describe(const MemorySource *memory, const EventSpec *spec, const Hooks *hooks,
		      guint64 sampling);
