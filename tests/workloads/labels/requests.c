/* As requests.go, with context.c: in this program, or in the library that the argument names. */
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <time.h>

static void (*run_span)(int kind, int number, const char *route, void (*work)(void));

static inline long microseconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

static inline __attribute__((always_inline)) void spin(void)
{
	for (long end = microseconds() + 900; microseconds() < end;)
		for (volatile int i = 0; i < 10000; i++)
			continue;
}

__attribute__((noipa)) void checkout(void)
{
	spin();
}

__attribute__((noipa)) void search(void)
{
	spin();
}

__attribute__((noipa)) void outside(void)
{
	spin();
}

static void *serve(void *unused)
{
	outside();
	for (int i = 1; i <= 50; i++) {
		run_span(0, i, "/checkout", checkout);
		run_span(1, i, "/search", search);
		outside();
	}
	return unused;
}

int main(int argc, char **argv)
{
	void *library = dlopen(argc > 1 ? argv[1] : NULL, RTLD_NOW);
	pthread_t other;

	run_span = dlsym(library, "in_span");
	((void (*)(void))dlsym(library, "publish_process"))();
	puts("ready");
	fflush(stdout);
	getchar();
	pthread_create(&other, NULL, serve, NULL);
	serve(NULL);
	return pthread_join(other, NULL);
}
