/*
 * Spends its CPU time in ways that a timer can miss. The first argument chooses how:
 *
 *   threads MICROSECONDS SECONDS    runs brief_work() in a new thread each time, and as much of
 *                                   steady_work() in the main one, for SECONDS of CPU time
 *   processes MICROSECONDS SECONDS  the same, with a new process each time
 *   periodic MICROSECONDS ROUNDS    runs job_0() to job_3() in turn, each for a quarter of a round,
 *                                   by the thread's own CPU clock
 *
 * The first two print the seconds that each function took.
 */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define FUNCTION __attribute__((noipa))

/* Shared with the children. */
typedef struct {
	double length, brief, steady;
} Ledger;

static inline __attribute__((always_inline)) double cpu_seconds(void)
{
	struct timespec time;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
	return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

/* Returns the time at which it stopped. */
static inline __attribute__((always_inline)) double spin_until(double end)
{
	double now;

	while ((now = cpu_seconds()) < end)
		for (volatile int i = 0; i < 2000; i++)
			continue;
	return now;
}

FUNCTION void *brief_work(void *argument)
{
	Ledger *ledger = argument;
	double start = cpu_seconds();

	ledger->brief += spin_until(start + ledger->length) - start;
	return NULL;
}

FUNCTION void steady_work(Ledger *ledger)
{
	double start = cpu_seconds();

	ledger->steady += spin_until(start + ledger->length) - start;
}

static void in_thread(Ledger *ledger)
{
	pthread_t thread;

	pthread_create(&thread, NULL, brief_work, ledger);
	pthread_join(thread, NULL);
}

static void in_process(Ledger *ledger)
{
	if (!fork())
		_exit(brief_work(ledger) != NULL);
	wait(NULL);
}

#define JOB(number) \
	FUNCTION double job_##number(double end) \
	{ \
		return spin_until(end) + (number); \
	}
JOB(0)
JOB(1)
JOB(2)
JOB(3)

static void take_turns(double length, long rounds)
{
	double (*const jobs[])(double) = {job_0, job_1, job_2, job_3};
	double start = cpu_seconds();

	for (long turn = 0; turn < 4 * rounds; turn++)
		jobs[turn % 4](start + (double)(turn + 1) * length / 4);
}

int main(int argc, char **argv)
{
	Ledger *ledger = mmap(NULL, sizeof(*ledger), PROT_READ | PROT_WRITE,
			      MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	if (argc != 4)
		return 2;
	ledger->length = atof(argv[2]) / 1e6;
	if (!strcmp(argv[1], "periodic")) {
		take_turns(ledger->length, atol(argv[3]));
		return 0;
	}
	while (ledger->brief + ledger->steady < atof(argv[3])) {
		(strcmp(argv[1], "threads") ? in_process : in_thread)(ledger);
		steady_work(ledger);
	}
	printf("brief %f steady %f\n", ledger->brief, ledger->steady);
	return 0;
}
