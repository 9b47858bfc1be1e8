/*
 * Stacks that are charged later. A wait's stack is taken as the wait begins, and is charged for
 * each stretch of it, with that time as the weight.
 */
#pragma once

#include "collector/sample.h"
#include "collector/services.h"

typedef struct Held Held;
typedef struct HeldStack HeldStack;

/* Waits that began earlier count from now. */
Held *held_new(const Services *services);
/* Every stack must have been given, or NULL in its place. */
void held_free(Held *held);

/* Starts to count a wait's time, while its stack is still on its way. It copies `head`. */
HeldStack *held_begin_wait(Held *held, const SampleHead *head);
/* Likewise for the sample of whoever ends `wait`. NULL if that wait is not being counted. */
HeldStack *held_begin_waker(Held *held, const SampleHead *head, const struct wait_id *wait);
/* Takes over the stack, which has no generated code left to name. `entry` is then not the caller's.
 */
void held_give(Held *held, HeldStack *entry, ResolvedStack *stack);
void held_end_wait(Held *held, const struct wait_end_record *record);

/*
 * Counts the long waits' time so far, or with `takes_all` that of every wait. Call it about once a
 * second without, after draining the ring.
 */
void held_sweep(Held *held, gboolean takes_all);
/* Makes a preview, up to `now`, of each wait that is uncharged because it has no waker yet. */
void held_preview(Held *held, guint64 now);
/* Ends them all. */
void held_stop(Held *held, guint64 time);

/* The next sample that is due, or NULL. The caller gets `head` and a reference to the stack. */
ResolvedStack *held_take_charge(Held *held, SampleHead *head);

/* How many waits were dropped whole, since the news of their end was lost. */
guint64 held_unended(const Held *held);
