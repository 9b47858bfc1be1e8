/* What the agent still may do once it is sampling. */
#pragma once

#include "collector/collector.h"

/*
 * Gives up, for good, every capability that is no longer needed. Capabilities belong to a thread,
 * so call this before there is a second one.
 */
gboolean privileges_drop(const Sampling *sampling, GError **error);
