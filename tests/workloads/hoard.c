/* `hoard COUNT` maps that many pages of its own file as code, and sleeps.
 * When its input ends, it works for a moment. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "processes/burn.h"

int main(int argc, char **argv)
{
	int self = open("/proc/self/exe", O_RDONLY);

	for (long i = argc > 1 ? strtol(argv[1], NULL, 10) : 0; i > 0; i--)
		if (mmap(NULL, 1, PROT_READ | PROT_EXEC, MAP_PRIVATE, self, 0) == MAP_FAILED)
			return 1;
	puts("mapped");
	fflush(stdout);
	getchar();
	BURN(0.2) continue;
	return pause();
}
