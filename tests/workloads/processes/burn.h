/* Spends CPU time in the function that it is inlined into. */
#pragma once

#include <time.h>

#define KEEP __attribute__((noinline, noclone))

static inline double thread_seconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

#define BURN(seconds) \
	for (double end = thread_seconds() + (seconds); thread_seconds() < end;) \
		for (volatile int turn = 0; turn < 50000; turn++)
