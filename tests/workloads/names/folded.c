/* Two functions with one body, which a linker can fold. Only `in_use` runs, and it has an alias. */
#include <stdlib.h>
#include <time.h>

static volatile long sink;

__attribute__((noinline)) void idle(long rounds)
{
	for (long i = 0; i < rounds; i++)
		sink += i;
}

__attribute__((noinline)) void in_use(long rounds)
{
	for (long i = 0; i < rounds; i++)
		sink += i;
}

void in_use_v2(long rounds) __attribute__((alias("in_use")));

int main(int argc, char **argv)
{
	if (argc > 2)
		idle(argc);
	while (clock() < strtol(argv[1], NULL, 10) * (CLOCKS_PER_SEC / 1000))
		in_use(500000);
	return 0;
}
