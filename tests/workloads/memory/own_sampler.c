/*
 * A program with a sampler of its own, which fires the otel_memory probes only while their
 * semaphore is raised. Its blocks are in a pool that no other source sees. It is driven as leak.c
 * is.
 */
#include <stdio.h>

#define MIB (1UL << 20)
#define OWNER static __attribute__((noipa)) void
#ifndef PROVIDER
#define PROVIDER "otel_memory"
#endif

#define PROBE(name, arguments, ...) \
	__asm__ volatile("1: nop\n" \
			 ".pushsection .note.stapsdt, \"\", \"note\"\n" \
			 ".balign 4\n" \
			 ".4byte 8, 3f - 2f, 3\n" \
			 ".asciz \"stapsdt\"\n" \
			 "2: .8byte 1b, 0, semaphore\n" \
			 ".asciz \"" PROVIDER "\", \"" name "\", \"" arguments "\"\n" \
			 "3: .balign 4\n" \
			 ".popsection" ::__VA_ARGS__)

volatile unsigned short semaphore __attribute__((section(".probes")));
static char pool[64][64];

static __attribute__((noipa)) void take(char *block, size_t weight)
{
	if (semaphore)
		PROBE("alloc", "8@%0 8@%1 8@%2", "r"(block), "n"(sizeof(*pool)), "r"(weight));
}

static __attribute__((noipa)) void give_back(char *block)
{
#ifndef WITHOUT_FREE
	if (semaphore)
		PROBE("free", "8@%0", "r"(block));
#endif
}

OWNER leak(int index)
{
	take(pool[index], MIB / 2);
	__asm__ volatile("");
}

OWNER churn(int index)
{
	take(pool[index], MIB);
	give_back(pool[index]);
	__asm__ volatile("");
}

int main(void)
{
	puts("ready");
	fflush(stdout);
	getchar();
	for (int i = 0; i < 32; i++) {
		leak(2 * i);
		churn(2 * i + 1);
	}
	puts("done");
	fflush(stdout);
	while (getchar() != EOF)
		continue;
}
