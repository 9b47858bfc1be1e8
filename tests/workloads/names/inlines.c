/* Burns CPU in inner(), inlined into middle(), inlined into the static function hot(). */
#include <stdlib.h>
#include <time.h>

#ifndef HOT
#define HOT hot
#endif

static volatile unsigned long sink;

static inline __attribute__((always_inline)) void inner(unsigned long rounds)
{
	for (unsigned long i = 0; i < rounds; i++)
		sink += i;
}

static inline __attribute__((always_inline)) void middle(unsigned long rounds)
{
	inner(rounds);
	sink ^= rounds;
}

static __attribute__((noinline)) void HOT(unsigned long rounds)
{
	middle(rounds);
	sink++;
}

/* The argument is the CPU time to take, in milliseconds. */
int main(int argc, char **argv)
{
	long milliseconds = argc > 1 ? strtol(argv[1], NULL, 10) : 100;
	clock_t end = clock() + milliseconds * (CLOCKS_PER_SEC / 1000);

	while (clock() < end)
		HOT(500000 + argc);
	return 0;
}
