/*
 * contexts KIND ROUNDS SWITCHES runs two fibers in turn. One works under first_fiber for three
 * times ROUNDS a turn, and the other under second_fiber for ROUNDS. KIND says what switches them.
 */
#include <stdlib.h>
#include <string.h>
#include <ucontext.h>

#define KEEP __attribute__((noipa))
#define STACK_WORDS 8192

static volatile long sink;
static long rounds;
static void (*pause_fiber)(int number);
static void *stacks[2][STACK_WORDS] __attribute__((aligned(16)));

KEEP void spin(long count)
{
	for (long i = 0; i < count; i++)
		sink += i;
}

KEEP void first_fiber(void)
{
	for (;; pause_fiber(0))
		spin(3 * rounds);
}

KEEP void second_fiber(void)
{
	for (;; pause_fiber(1))
		spin(rounds);
}

static void (*const bodies[])(void) = {first_fiber, second_fiber};
static ucontext_t contexts[3];

KEEP void pause_context(int number)
{
	swapcontext(&contexts[number], &contexts[2]);
	sink++;
}

KEEP void schedule_contexts(long switches)
{
	pause_fiber = pause_context;
	for (int i = 0; i < 2; i++) {
		getcontext(&contexts[i]);
		contexts[i].uc_stack = (stack_t){.ss_sp = stacks[i], .ss_size = sizeof(stacks[i])};
		makecontext(&contexts[i], bodies[i], 0);
	}
	for (long i = 0; i < switches; i++)
		swapcontext(&contexts[2], &contexts[i % 2]);
}

#ifdef __x86_64__
/* As libraries of coroutines write them: with no unwind entries. */
void switch_stacks(void **from, void *to);
void start_fiber(void);
__asm__(".text\n .p2align 4\n .globl switch_stacks\n .type switch_stacks, @function\n"
	"switch_stacks: push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15\n"
	"mov %rsp, (%rdi); mov %rsi, %rsp\n"
	"pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp; ret\n"
	".size switch_stacks, . - switch_stacks\n"
	".p2align 4\n .globl start_fiber\n .type start_fiber, @function\n"
	"start_fiber: call *%rbx; ud2\n"
	".size start_fiber, . - start_fiber\n");

static void **tops[3];

KEEP void pause_own(int number)
{
	switch_stacks((void **)&tops[number], tops[2]);
	sink++;
}

/* A fiber is called by start_fiber, or else is returned into, and has 0 for a return address. */
KEEP void schedule_own(long switches, int has_start)
{
	pause_fiber = pause_own;
	for (int i = 0; i < 2; i++) {
		tops[i] = &stacks[i][STACK_WORDS - 10 + has_start];
		tops[i][4] = (void *)bodies[i];
		tops[i][6] = has_start ? (void *)start_fiber : (void *)bodies[i];
	}
	for (long i = 0; i < switches; i++)
		switch_stacks((void **)&tops[2], tops[i % 2]);
}
#endif

int main(int argc, char **argv)
{
	if (argc != 4)
		return 2;
	rounds = strtol(argv[2], NULL, 10);
	if (!strcmp(argv[1], "makecontext"))
		schedule_contexts(strtol(argv[3], NULL, 10));
#ifdef __x86_64__
	else
		schedule_own(strtol(argv[3], NULL, 10), !strcmp(argv[1], "called"));
#endif
	return 0;
}
