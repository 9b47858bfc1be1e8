/* `recurse DEPTH SECONDS` works at the bottom of a recursion. */
#include <stdlib.h>

#include "burn.h"

static volatile int sink;

KEEP static void descend(long depth, double seconds) // NOLINT(misc-no-recursion)
{
	volatile char frame[48];

	if (depth)
		descend(depth - 1, seconds);
	else
		BURN(seconds) sink++;
	frame[0] = 1;
}

int main(int argc, char **argv)
{
	if (argc > 2)
		descend(strtol(argv[1], NULL, 10), strtod(argv[2], NULL));
	return 0;
}
