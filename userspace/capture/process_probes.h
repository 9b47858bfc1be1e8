/*
 * Probes of `alloc` and `heap` in single processes, set and taken out while sampling goes on. Both
 * can wait for a workload's files and for the kernel, so a thread does them, in the order asked.
 */
#pragma once

#include "capture/heap_source.h"
#include "capture/hooks.h"

typedef struct Prober Prober;

/* The events' hooks, either of which may be NULL, must outlive it. */
Prober *prober_new(const Hooks *alloc, const Hooks *heap);
/* No more probes are set. */
void prober_stop(Prober *prober);
/* Waits for the thread. All probes must have been removed. */
void prober_free(Prober *prober);

/* `sites` has HeapSites, and gets a reference. NULL if there is no room for more probes. */
ProcessProbes *prober_add(Prober *prober, pid_t pid, pid_t thread, GArray *sites);
void prober_remove(Prober *prober, ProcessProbes *probes);
ProbesState process_probes_state(const ProcessProbes *probes);
