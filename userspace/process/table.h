/*
 * Every process of interest, over time. Those that start while we watch are followed by their
 * events. Any other is read from /proc when it is first sampled or forks, so the table's size
 * follows the busy processes and not all that exist.
 */
#pragma once

#include "base/clock.h"
#include "process/event.h"
#include "process/process.h"

typedef struct ProcessTable ProcessTable;

typedef struct {
	ProcessState *(*new_state)(void);
	void (*free_state)(ProcessState *state);
	void (*forked)(void *context, Process *parent, Process *child);
	/* For a mapping read from /proc, the event's time is 0. */
	void (*mapped)(void *context, Process *process, const ProcessEvent *event);
	/* What was known of it no longer holds: it has ended, or events were lost. */
	void (*outdated)(void *context, Process *process);
	void *context;
} ProcessObserver;

ProcessTable *process_table_new(Objects *objects, const Clocks *clocks, StallGuard *guard,
				ProcessObserver observer);
void process_table_free(ProcessTable *table);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ProcessTable, process_table_free)

/* A reference keeps a process after the table has dropped it. */
Process *process_ref(Process *process);
void process_unref(Process *process);
/* Whether its mappings have been followed from its start, or read from /proc. */
gboolean process_is_known(const Process *process);

/* Events must come in time order. */
void process_table_apply(ProcessTable *table, const ProcessEvent *event);

/*
 * The process that had `pid` at `time`, up to which events must have been applied. `stamp` is the
 * sample's, or NULL if it has no user context. Never NULL; valid until the next tidying.
 */
Process *process_table_find(ProcessTable *table, pid_t pid, guint64 time,
			    const struct process_stamp *stamp);

/* Reads a process's mappings from /proc, unless that was just done. */
void process_table_scan(ProcessTable *table, Process *process);

/*
 * When /proc was last read. That can show changes whose events are still on their way: apply events
 * up to this time before looking up an address.
 */
guint64 process_table_scanned(const ProcessTable *table);

/* Drops the processes and mappings that no sample from `settled` on can need. */
void process_table_tidy(ProcessTable *table, guint64 settled);

/* When memory is short: drops the processes that have been idle even for a moment. */
void process_table_shed(ProcessTable *table);

/* Visits the latest holder of each pid. */
void process_table_each(const ProcessTable *table, void (*visit)(void *context, Process *process),
			void *context);
guint process_table_length(const ProcessTable *table);
