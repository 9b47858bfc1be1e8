/* Turns the heap profiles that Go programs keep into samples of `alloc` and `heap`. */
#pragma once

#include "collector/sample.h"
#include "collector/services.h"

/* It does nothing unless one of those events is on a command or on -p. */
GoHeaps *go_heaps_new(const Services *services);
void go_heaps_free(GoHeaps *heaps);

void go_heaps_note_file(GoHeaps *heaps, Process *process, const Mapping *mapping);

/* Borrows both. Under `heap`, a sample takes the place of the last one with its range. */
typedef void GoSampleTaker(void *context, const SampleHead *head, ResolvedStack *stack);

/* Gives what has changed. Unless it `is_last`, it does so only if that is due. */
void go_heaps_read(GoHeaps *heaps, gboolean is_last, GoSampleTaker *take, void *context);
