/*
 * The third stage: has the process's runtimes name their frames, while those are still there, and
 * turns each address into a place in a file. After it, a sample needs nothing of its process.
 */
#pragma once

#include "collector/sample.h"
#include "collector/services.h"

/* `scratch` is only room to work in. */
ResolvedStack *resolve(const Services *services, const SampleHead *head, const WalkedStack *walked,
		       RuntimeStack *scratch);

/*
 * For a sample that must wait for rules: has the runtimes read what has
 * been walked so far, so that they know those names even if the thread or the process ends
 * meanwhile.
 */
void resolve_ahead(const Services *services, const SampleHead *head, const WalkedStack *walked,
		   RuntimeStack *scratch);
