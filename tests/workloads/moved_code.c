/*
 * moved_code HOW SECONDS puts anonymous memory in the place of its own hot code, as loaders for
 * huge pages do, and then works under main > outer > middle > inner. HOW is "copy", or "patch" for
 * a copy that differs from the file in one byte. With "remap" it maps inner() a second time, over
 * memory for generated code, as V8 does with its builtins, and works there.
 */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

#define HOT __attribute__((noipa, section("hot")))

static volatile long sink;

/* The section fills whole pages, so that the code which moves it stays behind. */
__asm__(".section hot, \"ax\"\n .balign 4096\n hot_start:\n"
	".subsection 1\n .skip 16\n .balign 4096\n hot_end:\n .text");
extern char hot_start[], hot_end[];

HOT void inner(void)
{
	for (long i = 0; i < 100000; i++)
		__asm__ volatile("");
}

HOT void middle(void)
{
	inner();
	sink++;
}

HOT void outer(double seconds)
{
	while ((double)clock() / CLOCKS_PER_SEC < seconds)
		middle();
}

// NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's name
extern char __executable_start[];

static int remap(size_t size, double seconds)
{
	char *range = mmap(NULL, 3 * size, PROT_READ | PROT_WRITE | PROT_EXEC,
			   MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	char *code =
		mmap(range + size, size, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_FIXED,
		     open("/proc/self/exe", O_RDONLY), (long)hot_start - (long)__executable_start);

	while (code != MAP_FAILED && (double)clock() / CLOCKS_PER_SEC < seconds)
		((void (*)(void))(code + ((size_t)inner - (size_t)hot_start)))();
	return code == MAP_FAILED;
}

int main(int argc, char **argv)
{
	size_t size = (size_t)hot_end - (size_t)hot_start;
	static char saved[1 << 16];

	if (argc != 3 || size > sizeof(saved))
		return 2;
	if (!strcmp(argv[1], "remap"))
		return remap(size, strtod(argv[2], NULL));
	memcpy(saved, hot_start, size);
	saved[size - 1] += (char)!strcmp(argv[1], "patch");
	if (mmap(hot_start, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED,
		 -1, 0) == MAP_FAILED)
		return 1;
	memcpy(hot_start, saved, size);
	if (mprotect(hot_start, size, PROT_READ | PROT_EXEC))
		return 1;
	puts("moved");
	fflush(stdout);
	outer(strtod(argv[2], NULL));
	return 0;
}
