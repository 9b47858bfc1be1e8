/* `many_stacks COUNT SECONDS` works at the ends of COUNT different stacks, each 32 calls deep. */
#include <stdlib.h>

#include "processes/burn.h"

#define DEPTH 32

static volatile unsigned long sink;

// NOLINTBEGIN(misc-no-recursion)
static void left(unsigned long path, int depth);
static void right(unsigned long path, int depth);

/* The bits of `path` choose the callees. */
#define STEP(name) \
	KEEP static void name(unsigned long path, int depth) \
	{ \
		if (!depth) \
			for (int i = 0; i < 20000; i++) \
				sink++; \
		else if (path & 1) \
			left(path >> 1, depth - 1); \
		else \
			right(path >> 1, depth - 1); \
		sink += __LINE__; \
	}
STEP(left)
STEP(right)
// NOLINTEND(misc-no-recursion)

int main(int argc, char **argv)
{
	if (argc < 3)
		return 2;

	unsigned long count = strtoul(argv[1], NULL, 10), turn = 0;
	double seconds = strtod(argv[2], NULL);

	while (thread_seconds() < seconds)
		for (int i = 0; i < 100; i++)
			left(turn++ % count, DEPTH - 4);
	return 0;
}
