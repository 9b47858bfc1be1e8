/*
 * Built twice, with -DNAME and -DFRAME, so that the same addresses hold functions with other names
 * and other frame sizes. As a program, `twin SECONDS [NEXT...]` works and then executes NEXT.
 */
#include <stdlib.h>
#include <unistd.h>

#include "burn.h"

#ifndef FRAME
#define FRAME 8
#endif

#define JOIN(a, b) a##b
#define NAMED(a, b) JOIN(a, b)

KEEP void NAMED(NAME, _leaf)(double seconds)
{
	volatile char frame[FRAME];

	BURN(seconds) frame[0] = 1;
}

KEEP void NAMED(NAME, _branch)(double seconds)
{
	volatile char frame[FRAME];

	NAMED(NAME, _leaf)(seconds);
	frame[0] = 1;
}

void (*const entry)(double) = NAMED(NAME, _branch);

int main(int argc, char **argv)
{
	NAMED(NAME, _branch)(strtod(argv[1], NULL));
	return argc > 2 ? execv(argv[2], argv + 2) : 0;
}
