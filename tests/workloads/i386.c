/* A 32-bit x86 program that needs no C library: _start > outer > inner, for half a second of CPU.
 */

#define KEEP __attribute__((noipa))
#define SYS_EXIT 1
#define SYS_CLOCK_GETTIME 265
#define CLOCK_PROCESS_CPUTIME 2

static volatile long sink;

KEEP void inner(void)
{
	for (long i = 0; i < 100000; i++)
		sink += i;
}

KEEP void outer(void)
{
	long used[2] = {0, 0};

	while (!used[0] && used[1] < 500000000) {
		long number = SYS_CLOCK_GETTIME;

		inner();
		__asm__ volatile("int $0x80"
				 : "+a"(number)
				 : "b"(CLOCK_PROCESS_CPUTIME), "c"(used)
				 : "memory");
	}
}

void _start(void) // NOLINT(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
{
	outer();
	__asm__ volatile("int $0x80" : : "a"(SYS_EXIT), "b"(0));
}
