/*
 * Finishes in userspace a walk that the kernel could not, with the same stepping code, and pages in
 * the rules that it lacked. It can pause at any frame to wait for them.
 */
#pragma once

#include "capture/rule_cache.h"
#include "collector/jit_frames.h"
#include "collector/pending.h"

typedef struct {
	RuleCache *rules;
	JitFrames *jit;
} WalkerTools;

/* `runtime` is that of `pending->runtime`, or NULL. The sample must outlive the walker. */
Walker *walker_new(Pending *pending, const struct runtime_entry *runtime);
void walker_free(Walker *walker);

/* FALSE if it waits, which it never does with `hurry`. At the end it sets the sample's `cut`. */
gboolean walker_run(Walker *walker, const WalkerTools *tools, gboolean hurry);

/* The user stack's words so far, the kernel's among them. */
const GArray *walker_words(const Walker *walker);

/* Why a stack that ended like this is not whole, or CUT_NONE. */
Truncation walker_truncation(enum walk_stop stop);
