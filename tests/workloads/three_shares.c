/*
 * three_shares SECONDS spends that much CPU time in half, third and fifth, 50:30:20. The turns have
 * random lengths, so that no sampling rate keeps step with them.
 */
#include <stdlib.h>
#include <time.h>

#define KEEP __attribute__((noinline, noclone))

static volatile unsigned long sink;

static inline __attribute__((always_inline)) void inlined(long turns)
{
	for (long i = 0; i < turns; i++)
		sink += i;
}

KEEP void spin(long turns)
{
	inlined(turns);
}

KEEP void half(long unit)
{
	spin(5 * unit);
	sink += 1;
}

KEEP void third(long unit)
{
	spin(3 * unit);
	sink += 2;
}

KEEP void fifth(long unit)
{
	spin(2 * unit);
	sink += 3;
}

int main(int argc, char **argv)
{
	double end = argc > 1 ? strtod(argv[1], NULL) : 1;

	while ((double)clock() / CLOCKS_PER_SEC < end) {
		long unit = 50000 + random() % 100000;

		half(unit);
		third(unit);
		fifth(unit);
	}
	return 0;
}
