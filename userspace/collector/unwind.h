/*
 * The second stage: finishes a walk that the kernel could not, with the same stepping code, and
 * pages in the rules that it lacked. It can pause at any frame to wait for them.
 */
#pragma once

#include "collector/sample.h"
#include "collector/services.h"

typedef struct Unwinder Unwinder;

/*
 * FALSE if it waits, which it never does with URGENCY_NOW. `*unwinder` starts as NULL and keeps the
 * progress. `walked` borrows from it and from `raw`, and has the words so far even if it waits.
 */
gboolean unwind(const Services *services, const SampleHead *head, const RawStack *raw,
		Urgency urgency, Unwinder **unwinder, WalkedStack *walked);
void unwinder_free(Unwinder *unwinder);
