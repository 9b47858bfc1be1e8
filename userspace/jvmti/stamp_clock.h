/* The clock that the agent stamps records with. */
#pragma once

#include <time.h>

#define AGENT_NAME "libsmolder-jvmti"

/*
 * The clock that `setting` gives by number or name. It is CLOCK_MONOTONIC if `setting` is NULL or
 * empty, and also, with a word on standard error, if no profiler could use that clock.
 */
clockid_t stamp_clock_choose(const char *setting);
