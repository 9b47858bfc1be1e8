/* The parts of a Capture, for forwarding.c. */
#pragma once

#include "capture/capture.h"
#include "capture/process_probes.h"
#include "capture/rule_cache.h"
#include "capture/sideband.h"
#include "capture/source.h"

/* NULL if no source has this id. */
Source *capture_source(const Capture *capture, guint source);
Scope *capture_scope(const Capture *capture);
Sideband *capture_sideband(const Capture *capture);
RuleCache *capture_rules(const Capture *capture);
Programs *capture_programs(const Capture *capture);
/* Where it is kept: NULL until it is needed. */
Prober **capture_prober(Capture *capture);
