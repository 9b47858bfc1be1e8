/* `lives MODE [ARGUMENT...]`: the ways in which processes and their code come and go. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <linux/sched.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "burn.h"

static volatile int sink;

#define WORK(name) \
	KEEP static void name(double seconds) \
	{ \
		BURN(seconds) sink += __LINE__; \
	}
WORK(in_child)
WORK(before_rename)
WORK(after_rename)
WORK(in_thread)

/* COUNT children that never call exec. */
KEEP static void forks(char **arguments)
{
	for (long i = strtol(arguments[0], NULL, 10); i > 0; i--) {
		if (!fork()) {
			in_child(0.005);
			_exit(0);
		}
		wait(NULL);
	}
}

/* Runs FIRST and SECOND by turns, all under one pid, which it prints. */
KEEP static void one_pid(char **arguments)
{
	pid_t pid = 0;

	for (int i = 0; i < 40; i++) {
		struct clone_args clone = {.exit_signal = SIGCHLD,
					   .set_tid = pid ? (unsigned long)&pid : 0,
					   .set_tid_size = pid != 0};
		pid_t child = (pid_t)syscall(SYS_clone3, &clone, sizeof(clone));

		if (!child)
			_exit(execl(arguments[i % 2], arguments[i % 2], "0.005", NULL));
		if (child > 0)
			pid = wait(NULL);
	}
	printf("%d\n", pid);
}

static void *outlive(void *seconds)
{
	before_rename(*(double *)seconds);
	prctl(PR_SET_NAME, "renamed");
	after_rename(*(double *)seconds);
	return NULL;
}

/* The main thread exits at once, and another works for twice SECONDS. */
KEEP static void orphan(char **arguments)
{
	static double seconds;
	pthread_t thread;

	seconds = strtod(arguments[0], NULL);
	pthread_create(&thread, NULL, outlive, &seconds);
	pthread_exit(NULL);
}

static void *work_briefly(void *unused)
{
	in_thread(0.05);
	return unused;
}

/* Starts threads, two at a time, until it is killed. */
KEEP static void threads(char **arguments)
{
	for (pthread_t pair[2]; arguments;) {
		for (int i = 0; i < 2; i++)
			pthread_create(&pair[i], NULL, work_briefly, NULL);
		for (int i = 0; i < 2; i++)
			pthread_join(pair[i], NULL);
	}
}

KEEP static void *call_library(const char *path, double seconds)
{
	void *library = dlopen(path, RTLD_NOW);
	void (*entry)(double) = *(void (**)(double))dlsym(library, "entry");

	entry(seconds);
	dlclose(library);
	return entry;
}

KEEP static void *use_first(const char *path)
{
	void *entry = call_library(path, 0.01);

	sink += 1;
	return entry;
}

KEEP static void *use_second(const char *path)
{
	void *entry = call_library(path, 0.01);

	sink += 2;
	return entry;
}

/* Loads FIRST and SECOND by turns, and fails unless they get the same address. */
KEEP static void swaps(char **arguments)
{
	for (int i = 0; i < 25; i++)
		if (use_first(arguments[0]) != use_second(arguments[1]))
			exit(1);
}

/* Maps COUNT pages of its own file as code, then works in LIBRARY. */
KEEP static void mappings(char **arguments)
{
	int self = open("/proc/self/exe", O_RDONLY);

	for (long i = strtol(arguments[0], NULL, 10); i > 0; i--)
		if (mmap(NULL, 1, PROT_READ | PROT_EXEC, MAP_PRIVATE, self, 0) == MAP_FAILED)
			exit(1);
	call_library(arguments[1], 1);
	sink++;
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(char **arguments);
	} modes[] = {{"forks", forks},	   {"one_pid", one_pid}, {"orphan", orphan},
		     {"threads", threads}, {"swaps", swaps},	 {"mappings", mappings}};

	for (size_t i = 0; argc > 1 && i < sizeof(modes) / sizeof(modes[0]); i++)
		if (!strcmp(argv[1], modes[i].name))
			modes[i].run(argv + 2);
	return 0;
}
