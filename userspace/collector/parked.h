/*
 * Go's waits. A goroutine parks without blocking a thread, so the kernel has no event for it. At
 * random moments some are read from outside, and each is charged the time since the last look.
 */
#pragma once

#include "collector/sample.h"
#include "collector/services.h"

typedef struct Parked Parked;

/* Takes over `head` and `raw`. `labels` has the goroutine's attributes, which it may take too. */
typedef void ParkedTaker(void *context, SampleHead *head, RawStack *raw, RuntimeStack *labels);

Parked *parked_new(const Services *services, ParkedTaker *take, void *context);
void parked_free(Parked *parked);

/* Shows it a thread's wait. If that is in a Go program, its goroutines are sampled from then on. */
void parked_note_wait(Parked *parked, const SampleHead *head, const ResolvedStack *stack);
/* Whether a thread only waits for a goroutine to run. The goroutines' waits stand in its place. */
gboolean parked_is_idle_thread(const Parked *parked, const SampleHead *head,
			       const ResolvedStack *stack);

/* Readable when parked_look() is due. -1 if no event has a use for it. */
int parked_fd(const Parked *parked);
void parked_look(Parked *parked);
/* Charges the time up to `time`, and looks no more. It may be called again. */
void parked_stop(Parked *parked, guint64 time);
