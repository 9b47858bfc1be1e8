/*
 * On a cgroup or the host, finds the processes that have a source of `alloc` and `heap` of their
 * own. They need never be sampled, so it also decides which of them may be looked at.
 */
#pragma once

#include "collector/identity.h"
#include "collector/services.h"

/* It does nothing unless one of those events is on such a target. */
HeapFinder *heap_finder_new(const Services *services);
void heap_finder_free(HeapFinder *finder);

/* The process is new or has mapped a file. */
void heap_finder_note_change(HeapFinder *finder, Process *process);
/* It has ended, or events were lost. */
void heap_finder_note_outdated(HeapFinder *finder, Process *process);

/* Does a bounded amount of searching. TRUE if there is more to do. */
gboolean heap_finder_search(HeapFinder *finder, gboolean is_tick, gboolean is_last);

typedef enum {
	STANDING_ADMITTED,
	STANDING_EXCLUDED,
	STANDING_GONE, /* ended, or outside the target, where it is found again if it returns */
} Standing;

/* What /proc showed of a process. It starts as zeroes. */
typedef struct {
	char *cgroups;
	ProcessLabels *labels; /* NULL unless it is admitted */
} Vetting;

void vetting_clear(Vetting *vetting);
/* Asks the target and the rules about the process as it is now. */
Standing heap_finder_vet(HeapFinder *finder, Process *process, Vetting *vetting);
