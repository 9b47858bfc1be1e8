/* The kernel's table of waiting threads, and stacks for the waits that it has not sent. */
#pragma once

#include "capture/capture.h"
#include "capture/hooks.h"
#include "capture/scope.h"

typedef struct Waits Waits;

void waits_plan(gboolean counts_runnable, ProgramSet *program_set);

/* Attaches to the scheduler. The perf event that begins waits must start after this. */
Waits *waits_new(struct bpf_object *object, GError **error);
void waits_free(Waits *waits);

/* Once that event has started: the scope's threads that are waiting already are to be found too. */
void waits_expect_old(Waits *waits, const Scope *scope);
/* From now on no wait ends. */
void waits_stop(Waits *waits);

/* Whether any stack has been taken from outside. */
gboolean waits_has_found(const Waits *waits);
gboolean waits_is_open(const Waits *waits, const struct wait_id *wait);

/* Takes the stacks of old waits, and of long ones that were passed over or stand for others. */
void waits_find(Waits *waits, StallGuard *guard, WaitTaker take, void *context);
