/*
 * How long a process has been sampled. In a large program nearly every sample has a new frame, and
 * waking costs more than reading it. One that has lasted is likely to be there at the next tick
 * too.
 */
#pragma once

#include "base/clock.h"

#define EAGER_AT_FIRST (10 * SECOND)

typedef struct {
	guint64 first_sample, last_sample;
} RuntimeAge;

static inline void runtime_age_note(RuntimeAge *age, guint64 time)
{
	age->first_sample = age->first_sample ?: time;
	age->last_sample = MAX(age->last_sample, time);
}

static inline gboolean runtime_age_can_wait(RuntimeAge age)
{
	return age.last_sample > age.first_sample + EAGER_AT_FIRST;
}
