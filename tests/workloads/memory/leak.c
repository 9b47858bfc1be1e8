/*
 * leak MODE [SIZE]: memory whose owners are known. It starts at a byte of input, says "done", and
 * exits at the end of its input. It also compiles as C++, where blocks come from new.
 */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <errno.h>
#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#define MIB (1UL << 20)
#define OWNER static __attribute__((noipa)) void
#ifdef __cplusplus
#define GET(size) new char[size]
#define PUT(block) delete[](block)
#else
#define GET(size) (char *)malloc(size)
#define PUT(block) free(block)
#endif

static char *volatile sink;

OWNER leak(size_t size)
{
	sink = GET(size);
}

OWNER churn(size_t size)
{
	char *volatile block = GET(size);

	PUT(block);
}

static char *map(size_t size)
{
	return (char *)mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

/* Each keeps 8 MiB, and gives back more. */
OWNER by_calloc(void)
{
	free(sink = (char *)calloc(4, MIB));
	sink = (char *)calloc(8, MIB);
}

OWNER by_realloc(void)
{
	sink = (char *)realloc(sink = NULL, MIB);
	sink = (char *)realloc(sink, 2 * MIB);
	sink = (char *)reallocarray(sink, 8, MIB);
}

OWNER by_alignment(void)
{
	void *block;

	if (!posix_memalign(&block, 64, 4 * MIB))
		sink = (char *)aligned_alloc(64, 2 * MIB);
	sink = (char *)memalign(64, 2 * MIB);
}

OWNER by_mmap(void)
{
	sink = map(12 * MIB);
	munmap(sink + 2 * MIB, 4 * MIB);
	sink = (char *)mmap(NULL, 64 * MIB, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

OWNER by_failing(void)
{
	errno = 0;
	sink = (char *)malloc((size_t)getpid() << 44 | 1UL << 60);
	if (sink || errno != ENOMEM)
		abort();
}

static inline __attribute__((always_inline)) char *touch(size_t size, int advice)
{
	char *start = map(size + 2 * MIB);

	start += -(size_t)start % (2 * MIB);
	madvise(start, size, advice);
	for (size_t at = 0; at < size; at += 4096)
		((volatile char *)start)[at] = 1;
	return start;
}

OWNER small_pages(void)
{
	sink = touch(48 * MIB, MADV_NOHUGEPAGE);
}

OWNER huge_pages(void)
{
	sink = touch(32 * MIB, MADV_HUGEPAGE);
}

OWNER given_back(void)
{
	munmap(touch(16 * MIB, MADV_HUGEPAGE), 16 * MIB);
	madvise(touch(16 * MIB, MADV_NOHUGEPAGE), 16 * MIB, MADV_DONTNEED);
}

OWNER only_read(void)
{
	volatile char *start = map(16 * MIB);

	for (size_t at = 0; at < 16 * MIB; at += 4096)
		(void)start[at];
}

OWNER until_exit(void)
{
	munmap(touch(64 * MIB, MADV_NOHUGEPAGE), 64 * MIB);
}

OWNER fill(void)
{
	for (;;)
		memset(sink = GET(MIB), 1, MIB);
}

static void map_in_handler(int signal)
{
	munmap(map(MIB), MIB + 0 * signal);
}

static void *churn_and_fork(void *unused)
{
	for (int i = 0, status; i < 10; i++) {
		for (int j = 0; j < 20000; j++)
			churn(2000);
		if (!fork()) {
			leak(MIB);
			_exit(0);
		}
		if (wait(&status) < 0 || status)
			abort();
	}
	return unused;
}

static void threads_forks_and_signals(void)
{
	struct itimerval often = {{0, 200}, {0, 200}};
	pthread_t threads[4];
	struct sigaction action;

	memset(&action, 0, sizeof(action));
	action.sa_handler = map_in_handler;
	action.sa_flags = SA_RESTART;
	sigaction(SIGPROF, &action, NULL);
	setitimer(ITIMER_PROF, &often, NULL);
	for (int i = 0; i < 4; i++)
		pthread_create(&threads[i], NULL, churn_and_fork, NULL);
	for (int i = 0; i < 4; i++)
		pthread_join(threads[i], NULL);
	signal(SIGPROF, SIG_IGN);
}

/* Children that each keep `size` bytes of heap, beside others that come and go. */
static void crowd(size_t size)
{
	for (int i = 0; i < 1200; i++, usleep(2000)) {
		if (fork())
			continue;
		for (size_t sum = 0; sum < (i % 12 ? 4 * MIB : size); sum += MIB / 2)
			leak(MIB / 2);
		while (i % 12 == 0 && getchar() != EOF)
			continue;
		_exit(0);
	}
}

int main(int argc, char **argv)
{
	size_t size = argc > 2 ? atol(argv[2]) : 0;

	puts("ready");
	fflush(stdout);
	getchar();
	for (size_t sum = 0; !strcmp(argv[1], "blocks") && sum < 512 * MIB; sum += size) {
		leak(size);
		for (int i = 0; i < 10; i++)
			churn(size);
	}
	if (!strcmp(argv[1], "calls")) {
		by_calloc();
		by_realloc();
		by_alignment();
		by_mmap();
		by_failing();
	} else if (!strcmp(argv[1], "pages")) {
		given_back();
		small_pages();
		huge_pages();
		only_read();
	} else if (!strcmp(argv[1], "peak")) {
		small_pages();
		until_exit();
		munmap(sink, 48 * MIB);
	} else if (!strcmp(argv[1], "crowd")) {
		signal(SIGCHLD, SIG_IGN);
		crowd(size);
	} else if (!strcmp(argv[1], "forks")) {
		threads_forks_and_signals();
	} else if (!strcmp(argv[1], "fill")) {
		fill();
	}
	puts("done");
	fflush(stdout);
	while (getchar() != EOF)
		continue;
	return 0;
}
