/* Keeps a process's address space up to date, from its events and from /proc. */
#pragma once

#include "process/row.h"

/* Finds the root under which its files are opened. */
void mappings_find_root(ProcessTable *table, ProcessRow *row);

/* Of the file that a PROCESS_MAPPED event names, without the time. */
ObjectOrigin mappings_origin(const ProcessEvent *event, Root *root);

/* `event` is a PROCESS_MAPPED. */
void mappings_apply(ProcessTable *table, ProcessRow *row, const ProcessEvent *event);

/* Reads /proc, unless that has been done lately. */
void mappings_scan(ProcessTable *table, ProcessRow *row);

/*
 * If /proc was read after this event, then what it showed in this range may be the event's work.
 * Children that share the space have it from the same reading, and lose it too.
 */
void mappings_distrust_scan(ProcessRow *row, const ProcessEvent *event, guint64 start, guint64 end);
