/* Turns the heap profiles that Go programs keep into samples of `alloc` and `heap`. */
#pragma once

#include "collector/gauges.h"

GoHeaps *go_heaps_new(const Services *services);
void go_heaps_free(GoHeaps *heaps);

/* For any file. It does nothing unless one of those events is on a command or on -p. */
void go_heaps_note_file(GoHeaps *heaps, Process *process, const Mapping *mapping);
/* For a file that may be Go's. Nothing is read of the process unless it is admitted. */
void go_heaps_add(GoHeaps *heaps, Process *process, const Mapping *mapping);

typedef struct {
	Gauges *gauges;
	/* Borrows both. Under `heap`, a sample takes the place of the last one with its range. */
	void (*take)(void *context, const SampleHead *head, ResolvedStack *stack);
	void *context;
} GoSink;

/* Gives what has changed, if that is due. */
void go_heaps_read(GoHeaps *heaps, const GoSink *sink);
/* Likewise as sampling ends. It waits briefly for files. */
void go_heaps_read_last(GoHeaps *heaps, const GoSink *sink);
