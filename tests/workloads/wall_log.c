/*
 * Spins, and logs what its own clocks read: lines of CLOCK_MONOTONIC and CLOCK_REALTIME.
 *
 *	wall_log LOG [spin MS | step MS | tick MICROSECONDS | shell COMMAND]...
 *
 * "step" and "tick" set the machine's clock and its speed (10000 is true), so they are for guests.
 */
#include <err.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/timex.h>
#include <time.h>

#define MILLISECOND 1000000LL
#define SECOND 1000000000LL

static long long read_clock(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * SECOND + now.tv_nsec;
}

__attribute__((noipa)) void spin(FILE *log, long milliseconds)
{
	long long end = read_clock(CLOCK_THREAD_CPUTIME_ID) + milliseconds * MILLISECOND;

	while (read_clock(CLOCK_THREAD_CPUTIME_ID) < end) {
		long long before = read_clock(CLOCK_MONOTONIC), wall = read_clock(CLOCK_REALTIME);

		if (read_clock(CLOCK_MONOTONIC) - before < MILLISECOND / 10)
			fprintf(log, "%lld %lld\n", before, wall);
		for (int i = 0; i < 100000; i++)
			__asm__ volatile("");
	}
}

static bool obey(FILE *log, const char *command, const char *argument)
{
	long number = strtol(argument, NULL, 10), rest = (number % 1000 + 1000) % 1000;
	struct timex tick = {.modes = ADJ_TICK, .tick = number};
	struct timex step = {.modes = ADJ_SETOFFSET, .time = {(number - rest) / 1000, rest * 1000}};

	if (strcmp(command, "step") == 0)
		return adjtimex(&step) >= 0;
	if (strcmp(command, "tick") == 0)
		return adjtimex(&tick) >= 0;
	if (strcmp(command, "shell") == 0)
		return system(argument) == 0; // NOLINT(cert-env33-c)
	spin(log, number);
	return strcmp(command, "spin") == 0;
}

int main(int argc, char **argv)
{
	FILE *log = argc > 1 ? fopen(argv[1], "w") : NULL;

	for (int i = 2; log && i + 1 < argc; i += 2)
		if (!obey(log, argv[i], argv[i + 1]))
			errx(1, "cannot %s %s", argv[i], argv[i + 1]);
	return !log || fclose(log);
}
