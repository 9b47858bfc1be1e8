/* Waits ten times in a row, in two functions by turns, and logs when each wait began and ended. */
#include <stdio.h>
#include <time.h>

static long long now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_REALTIME, &time);
	return time.tv_sec * 1000000000LL + time.tv_nsec;
}

__attribute__((noinline)) int wait_for_cache(void)
{
	return nanosleep(&(struct timespec){0, 300000000}, NULL) + 1;
}

__attribute__((noinline)) int wait_for_disk(void)
{
	return nanosleep(&(struct timespec){0, 500000000}, NULL) + 2;
}

int main(void)
{
	for (int i = 0; i < 10; i++) {
		long long start = now();

		if (i % 2)
			wait_for_disk();
		else
			wait_for_cache();
		printf("%s %lld %lld\n", i % 2 ? "wait_for_disk" : "wait_for_cache", start, now());
	}
	return 0;
}
