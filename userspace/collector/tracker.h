/*
 * Follows processes. It applies their events, looks for their runtimes, and tells the kernel what
 * it needs to walk them.
 */
#pragma once

#include "collector/process_state.h"
#include "collector/services.h"

/* It must be freed after every sample, and before the other services. */
Tracker *tracker_new(const Services *services);
void tracker_free(Tracker *tracker);

/*
 * Before sampling starts: reads the target's running processes that may have an urgent runtime, and
 * waits briefly for their files. Returns the runtimes whose walkers are likely to be needed.
 */
guint32 tracker_look_ahead(Tracker *tracker);
/* Once sampling has started. */
void tracker_start(Tracker *tracker);
/* Once it has stopped, and the last events have been applied. */
void tracker_stop(Tracker *tracker);

/* Applies the process events up to now, and returns that time. */
guint64 tracker_sync(Tracker *tracker);
/* When that was last done. It is the stages' clock. */
guint64 tracker_time(const Tracker *tracker);
/* It changes when kernel code is loaded or unloaded. */
guint32 tracker_kernel_epoch(const Tracker *tracker);

/* See process_table_find(). */
Process *tracker_find(Tracker *tracker, pid_t pid, guint64 time, const struct process_stamp *stamp);
/* The sample's process, with its identity up to date. NULL if it is not admitted. */
Process *tracker_admit(Tracker *tracker, const struct sample_record *record);
/* For a process that may have had no sample: see identities_label_now(). */
ProcessLabels *tracker_label_now(Tracker *tracker, Process *process, const char *cgroups);

/* Whether a process's mappings and runtimes are known as well as they can be. */
gboolean tracker_is_ready(Tracker *tracker, Process *process);
/* Goes on with the runtimes of processes that have had no sample. TRUE if that is due again soon.
 */
gboolean tracker_attach_early(Tracker *tracker);

/* Reads a process's mappings again, as an address lay in none of them. */
void tracker_rescan(Tracker *tracker, Process *process);
/* Says that the kernel lacks something that is now known of a process. */
void tracker_publish(Tracker *tracker, Process *process);

/* No sample from before `settled` needs a process's mappings. */
void tracker_tidy(Tracker *tracker, guint64 settled);
/* Forgets idle processes, to save memory. */
void tracker_shed(Tracker *tracker);

typedef struct {
	guint processes, kernel_processes;
	guint64 evictions, event_gaps;
} TrackerCounts;

TrackerCounts tracker_counts(const Tracker *tracker);
