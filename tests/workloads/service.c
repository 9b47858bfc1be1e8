/*
 * A service with a known appetite: `service BUSY_PERCENT [CPU_SECONDS]`. SIGUSR1 plants a spike of
 * 300 ms of CPU time, whose start and end it prints in Unix seconds.
 */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

static volatile sig_atomic_t spike_wanted;
static volatile unsigned long sink;

static double seconds(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

/* A macro, so that the time is the calling function's own. */
#define BURN(duration) \
	for (double end = seconds(CLOCK_PROCESS_CPUTIME_ID) + (duration); \
	     seconds(CLOCK_PROCESS_CPUTIME_ID) < end;) \
		for (int i = 0; i < 100000; i++) \
	sink++

__attribute__((noinline)) static void steady_work(double duration)
{
	BURN(duration);
}

__attribute__((noinline)) static void planted_spike(void)
{
	BURN(0.3);
}

static void want_spike(int number)
{
	spike_wanted = number;
}

int main(int argc, char **argv)
{
	long busy = argc > 1 ? strtol(argv[1], NULL, 10) : 100;
	double limit = argc > 2 ? strtod(argv[2], NULL) : 600;

	signal(SIGUSR1, want_spike);
	setlinebuf(stdout);
	puts("ready");
	while (seconds(CLOCK_PROCESS_CPUTIME_ID) < limit) {
		steady_work((double)busy * 200e-6);
		usleep((100 - busy) * 200);
		if (spike_wanted) {
			double start = seconds(CLOCK_REALTIME);

			spike_wanted = 0;
			planted_spike();
			printf("spike %.3f %.3f\n", start, seconds(CLOCK_REALTIME));
		}
	}
	printf("cpu %.3f\n", seconds(CLOCK_PROCESS_CPUTIME_ID));
	return 0;
}
