// Pairs of functions with one name. The first of each pair takes three times as long as the second.
// It is linked with two copies of same_static.c.
#include <cstdlib>
#include <ctime>

#ifndef PLACING
#define PLACING noinline
#endif
#define PLACED __attribute__((PLACING))
#define BURN(rounds) \
	for (long i = 0; i < (rounds); i++) \
	(sink = sink + i)

static volatile long sink;

extern "C" void parse(long rounds), print(long rounds);

PLACED inline void encode(int)
{
	BURN(300000);
}

PLACED inline void encode(double)
{
	BURN(100000);
}

int main(int, char **argv)
{
	auto first = []() PLACED { BURN(300001); };
	auto second = []() PLACED { BURN(100001); };

	while (clock() < strtol(argv[1], nullptr, 10) * (CLOCKS_PER_SEC / 1000)) {
		encode(1);
		encode(1.0);
		first();
		second();
		parse(300000);
		print(100000);
	}
	return 0;
}
