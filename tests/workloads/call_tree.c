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

static double cpu_seconds(void)
{
	return (double)clock() / CLOCKS_PER_SEC;
}

KEEP void user_leaf(void)
{
	for (int i = 0; i < 200000; i++)
		sink += i;
}

KEEP void kernel_leaf(int fd)
{
	static char buffer[1 << 20];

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
