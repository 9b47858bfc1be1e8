/*
 * Makes events in known numbers and places. The first argument chooses how:
 *
 *   sleep ROUNDS        sleeps for 3 units in long_nap() and 1 in short_nap(), and prints the times
 *   mixed ROUNDS        the same, with 2 ms of CPU time in spin() between the naps
 *   idle THREADS        leaves threads in forever(), says "ready", and joins them there
 *   nappers THREADS     starts threads, 8 at a time, that take one short_nap() and exit
 *   chatter             sleeps very briefly and very often, says "ready", and at SIGUSR1 goes idle
 *   lock THREADS N      N times, holds a lock for 20 ms in hold_lock() while threads want_lock()
 *   listen              says "ready", and waits in read_input() until its input ends
 *   calls THREADS N     each thread calls probed() 3N times from often() and N from seldom()
 *   orders              says "ready", and does that for each line "THREADS N" of its input
 *   family N            the same in itself, in a forked child and in one that calls exec
 *   faults PAGES        touches 3 * PAGES new pages in touch_many(), and PAGES in touch_few()
 *   deep PAGES          touches 3 * PAGES new pages, below a frame of 32 KiB
 *   send PACKETS        sends UDP packets to a socket of its own, with a pause after each
 *   spin SECONDS        only spins
 *
 * With `wait` in front, it says "ready" and starts at SIGUSR2.
 */
#include <netinet/in.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#ifndef SITES
#define SITES 1
#endif
#define QUOTED(word) #word
#define TEXT(macro) QUOTED(macro)

/* A USDT probe in SITES places, with a semaphore and no arguments, in SystemTap's note format. */
#define USDT(provider, name) \
	__asm__ volatile( \
		".rept " TEXT(SITES) "\n990: nop\n" \
				     ".pushsection .note.stapsdt,\"\",\"note\"\n" \
				     ".balign 4\n.4byte 8, 994f-993f, 3\n.asciz \"stapsdt\"\n" \
				     "993: .8byte 990b, 0, " #provider "_" #name "_semaphore\n" \
				     ".asciz \"" #provider "\", \"" #name "\", \"\"\n" \
				     "994: .balign 4\n.popsection\n.endr")

#define FUNCTION __attribute__((noipa))
#define NOT_A_TAIL_CALL() __asm__ volatile("")
#define NAP_UNIT_NS 2000000L

__attribute__((section(".probes"))) volatile unsigned short shop_sale_semaphore;
const int not_a_function = 1;
static volatile sig_atomic_t is_told;

static double read_clock(clockid_t clock)
{
	struct timespec time;

	clock_gettime(clock, &time);
	return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

FUNCTION void long_nap(void)
{
	nanosleep(&(struct timespec){0, 3 * NAP_UNIT_NS}, NULL);
	NOT_A_TAIL_CALL();
}

FUNCTION void short_nap(void)
{
	nanosleep(&(struct timespec){0, NAP_UNIT_NS}, NULL);
	NOT_A_TAIL_CALL();
}

FUNCTION void spin(double seconds)
{
	double end = read_clock(CLOCK_THREAD_CPUTIME_ID) + seconds;

	while (read_clock(CLOCK_THREAD_CPUTIME_ID) < end)
		for (volatile int i = 0; i < 20000; i++)
			continue;
}

/* How long the scheduler has kept this thread waiting for a CPU. */
static double runnable_seconds(void)
{
	char line[128] = "", *second;
	FILE *file = fopen("/proc/thread-self/schedstat", "r");

	if (!file)
		return 0;
	second = fgets(line, sizeof(line), file) ? strchr(line, ' ') : NULL;
	fclose(file);
	return second ? atof(second) / 1e9 : 0;
}

FUNCTION void nap(long rounds, double work)
{
	double runnable = runnable_seconds(), start = read_clock(CLOCK_MONOTONIC);

	for (long i = 0; i < rounds; i++) {
		long_nap();
		spin(work);
		short_nap();
	}
	fprintf(stderr, "elapsed %f runnable %f\n", read_clock(CLOCK_MONOTONIC) - start,
		runnable_seconds() - runnable);
}

FUNCTION void *forever(void *unused)
{
	for (;;)
		pause();
	return unused;
}

static void say_ready(void)
{
	puts("ready");
	fflush(stdout);
}

static void on_signal(int number)
{
	is_told = number;
}

FUNCTION void chatter(void)
{
	signal(SIGUSR1, on_signal);
	say_ready();
	while (is_told != SIGUSR1)
		nanosleep(&(struct timespec){0, 20000}, NULL);
	puts("idle");
	fflush(stdout);
}

FUNCTION void probed(void)
{
	if (shop_sale_semaphore)
		USDT(shop, sale);
	syscall(SYS_getppid);
	NOT_A_TAIL_CALL();
}

FUNCTION void often(void)
{
	for (int i = 0; i < 3; i++)
		probed();
	NOT_A_TAIL_CALL();
}

FUNCTION void seldom(void)
{
	probed();
	NOT_A_TAIL_CALL();
}

FUNCTION void never_called(void)
{
	puts("called");
}

FUNCTION void *call(void *count)
{
	for (long i = 0; i < *(long *)count; i++) {
		often();
		seldom();
	}
	return NULL;
}

static void in_threads(long threads, void *(*work)(void *), long count)
{
	pthread_t *all = calloc(threads + 1, sizeof(*all));

	for (long i = 0; i < threads; i++)
		pthread_create(&all[i], NULL, work, &count);
	if (work == forever) {
		say_ready();
		forever(NULL);
	}
	for (long i = 0; i < threads; i++)
		pthread_join(all[i], NULL);
	free(all);
}

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t turns;

FUNCTION void want_lock(void)
{
	pthread_mutex_lock(&lock);
	pthread_mutex_unlock(&lock);
	NOT_A_TAIL_CALL();
}

FUNCTION void hold_lock(void)
{
	pthread_mutex_lock(&lock);
	pthread_barrier_wait(&turns);
	nanosleep(&(struct timespec){0, 10 * NAP_UNIT_NS}, NULL);
	pthread_mutex_unlock(&lock);
	NOT_A_TAIL_CALL();
}

static void *keep_wanting(void *unused)
{
	prctl(PR_SET_NAME, "waiter");
	for (;;) {
		pthread_barrier_wait(&turns);
		want_lock();
		pthread_barrier_wait(&turns);
	}
	return unused;
}

static void contend(long threads, long rounds)
{
	pthread_barrier_init(&turns, NULL, threads + 1);
	for (long i = 0; i < threads; i++)
		pthread_create(&(pthread_t){0}, NULL, keep_wanting, NULL);
	for (long i = 0; i < rounds; i++) {
		hold_lock();
		pthread_barrier_wait(&turns);
	}
}

FUNCTION void read_input(void)
{
	say_ready();
	while (getchar() != EOF)
		continue;
}

static void family(char *program, char *count)
{
	if (!fork()) {
		in_threads(1, call, atol(count));
		_exit(0);
	}
	if (!fork())
		_exit(execl(program, program, "calls", "1", count, NULL));
	in_threads(1, call, atol(count));
	while (wait(NULL) > 0)
		continue;
}

static void take_orders(void)
{
	char line[64], *count;

	say_ready();
	while (fgets(line, sizeof(line), stdin)) {
		long threads = strtol(line, &count, 10);

		in_threads(threads, call, atol(count));
	}
}

static inline __attribute__((always_inline)) void touch(long pages)
{
	long size = sysconf(_SC_PAGESIZE);

	for (long i = 0; i < pages; i++) {
		volatile char *page = mmap(NULL, size, PROT_READ | PROT_WRITE,
					   MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

		*page = 1;
		munmap((void *)page, size);
	}
}

FUNCTION void touch_many(long pages)
{
	touch(3 * pages);
}

FUNCTION void touch_few(long pages)
{
	touch(pages);
}

FUNCTION void deep(long pages)
{
	volatile char frame[32 << 10];

	for (size_t i = 0; i < sizeof(frame); i++)
		frame[i] = 1;
	touch_many(pages);
	NOT_A_TAIL_CALL();
}

static int send_packets(long count)
{
	int fd = socket(AF_INET, SOCK_DGRAM, 0);
	struct sockaddr_in own = {AF_INET, 0, {htonl(INADDR_LOOPBACK)}, {0}};
	socklen_t size = sizeof(own);

	if (bind(fd, (struct sockaddr *)&own, size) ||
	    getsockname(fd, (struct sockaddr *)&own, &size))
		return 1;
	/* A flood would be handed to ksoftirqd. */
	for (long i = 0; i < count; i++) {
		sendto(fd, "", 1, 0, (struct sockaddr *)&own, size);
		usleep(100);
	}
	return 0;
}

static void *nap_once(void *unused)
{
	short_nap();
	return unused;
}

int main(int argc, char **argv)
{
	char *program = argv[0];

	if (argc > 1 && !strcmp(argv[1], "wait")) {
		signal(SIGUSR2, on_signal);
		say_ready();
		while (!is_told)
			usleep(1000);
		argv++, argc--;
	}

	const char *mode = argc > 1 ? argv[1] : "";
	long number = argc > 2 ? atol(argv[2]) : 0;

	if (!strcmp(mode, "sleep") || !strcmp(mode, "mixed")) {
		nap(number, *mode == 'm' ? 0.002 : 0);
	} else if (!strcmp(mode, "idle")) {
		in_threads(number, forever, 0);
	} else if (!strcmp(mode, "nappers")) {
		for (long i = 0; i < number; i += 8)
			in_threads(8, nap_once, 0);
	} else if (!strcmp(mode, "chatter")) {
		chatter();
		forever(NULL);
	} else if (!strcmp(mode, "lock") && argc > 3) {
		contend(number, atol(argv[3]));
	} else if (!strcmp(mode, "listen")) {
		read_input();
	} else if (!strcmp(mode, "calls") && argc > 3) {
		in_threads(number, call, atol(argv[3]));
	} else if (!strcmp(mode, "orders")) {
		take_orders();
	} else if (!strcmp(mode, "family") && argc > 2) {
		family(program, argv[2]);
	} else if (!strcmp(mode, "faults")) {
		touch_many(number);
		touch_few(number);
	} else if (!strcmp(mode, "deep")) {
		deep(number);
	} else if (!strcmp(mode, "send")) {
		return send_packets(number);
	} else if (!strcmp(mode, "spin") && argc > 2) {
		spin(atof(argv[2]));
	} else {
		return 2;
	}
	return 0;
}
