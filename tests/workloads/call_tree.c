/*
 * call_tree SECONDS spends that much CPU time under main > branch, by turns of 50 ms in user_leaf
 * and in the kernel below kernel_leaf.
 */
#include <fcntl.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#define KEEP __attribute__((noinline, noclone))

static volatile unsigned long sink;

/* An emulated CPU's clock runs on while its host is busy elsewhere. Such gaps do not count. */
static double cpu_seconds(void)
{
	static clock_t last, spent;
	clock_t now = clock(), longest = CLOCKS_PER_SEC / 200;

	spent += now - last < longest ? now - last : longest;
	last = now;
	return (double)spent / CLOCKS_PER_SEC;
}

KEEP void user_leaf(void)
{
	for (int i = 0; i < 200000; i++)
		sink += i;
}

KEEP void kernel_leaf(int fd)
{
	static char buffer[1 << 18];

	sink += read(fd, buffer, sizeof(buffer));
}

KEEP void branch(int fd, double until)
{
	while (cpu_seconds() < until) {
		if (fd < 0)
			user_leaf();
		else
			kernel_leaf(fd);
	}
	sink++;
}

int main(int argc, char **argv)
{
	int zero = open("/dev/zero", O_RDONLY);
	double end = argc > 1 ? strtod(argv[1], NULL) : 1;

	while (cpu_seconds() < end) {
		branch(-1, cpu_seconds() + 0.05);
		branch(zero, cpu_seconds() + 0.05);
	}
	return 0;
}
