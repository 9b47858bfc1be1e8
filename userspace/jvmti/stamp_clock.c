#include "jvmti/stamp_clock.h"

#include <errno.h>
#include <limits.h>
#include <linux/perf_event.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Those that perf events can be stamped with. */
static const char *const names[] = {
	[CLOCK_REALTIME] = "REALTIME",
	[CLOCK_MONOTONIC] = "MONOTONIC",
	[CLOCK_MONOTONIC_RAW] = "MONOTONIC_RAW",
	[CLOCK_BOOTTIME] = "BOOTTIME",
	[CLOCK_TAI] = "TAI",
};

static const char *name_of(clockid_t clock)
{
	return (size_t)clock < sizeof(names) / sizeof(*names) ? names[clock] : NULL;
}

static bool parse(const char *setting, clockid_t *clock)
{
	char *end;
	long number = strtol(setting, &end, 10);

	if (!*end && number >= 0 && number <= INT_MAX) {
		*clock = (clockid_t)number;
		return true;
	}
	if (strncasecmp(setting, "CLOCK_", strlen("CLOCK_")) == 0)
		setting += strlen("CLOCK_");
	for (*clock = 0; *clock <= CLOCK_TAI; ++*clock)
		if (name_of(*clock) && strcasecmp(setting, name_of(*clock)) == 0)
			return true;
	return false;
}

/* 0, or why a perf event with this clock cannot be opened. */
static int try_perf(clockid_t clock)
{
	struct perf_event_attr attr = {
		.size = sizeof(attr),
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_DUMMY,
		.exclude_kernel = 1,
		.use_clockid = 1,
		.clockid = clock,
	};
	int fd = (int)syscall(SYS_perf_event_open, &attr, 0, -1, -1, PERF_FLAG_FD_CLOEXEC);

	if (fd < 0)
		return errno;
	close(fd);
	return 0;
}

static clockid_t refuse(const char *setting, const char *why, const char *reason)
{
	fprintf(stderr, AGENT_NAME ": JITCLOCKID=%s: %s: %s; using CLOCK_MONOTONIC\n", setting, why,
		reason);
	return CLOCK_MONOTONIC;
}

clockid_t stamp_clock_choose(const char *setting)
{
	clockid_t clock;
	struct timespec now;

	if (!setting || !*setting)
		setting = names[CLOCK_MONOTONIC];
	if (!parse(setting, &clock))
		return refuse(setting, "not a clock",
			      "give a number, or a name like MONOTONIC_RAW");
	if (clock_gettime(clock, &now))
		return refuse(setting, "clock_gettime refuses it", strerror(errno));

	int reason = try_perf(clock);

	if (reason == EINVAL || !name_of(clock))
		return refuse(setting, "perf events refuse it", strerror(reason ? reason : EINVAL));
	/* This process may not open perf events, which need not stop the profiler. */
	if (reason)
		fprintf(stderr,
			AGENT_NAME
			": cannot check that perf events accept CLOCK_%s: %s; using it anyway\n",
			name_of(clock), strerror(reason));
	return clock;
}
