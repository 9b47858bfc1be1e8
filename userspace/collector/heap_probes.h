/* Keeps probes of `alloc` and `heap` in a process while it is admitted and in the target. */
#pragma once

#include "collector/gauges.h"

HeapProbes *heap_probes_new(const Services *services);
void heap_probes_free(HeapProbes *probes);

/* Looks at a process's files, for the first time or since they have changed. */
Answer heap_probes_examine(HeapProbes *probes, Process *process);
/* Sets and removes probes, without waiting for either. */
void heap_probes_review(HeapProbes *probes, Gauges *gauges);
