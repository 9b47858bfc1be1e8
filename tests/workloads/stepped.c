/*
 * Steps a child through a known call tree one instruction at a time, so that the kernel sends it a
 * signal at each. Every function has one caller. The child makes the tour from plain(), and again
 * from odd(), whose frame only userspace can step, starting from the leaf.
 */
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define KEEP __attribute__((noipa))
/* After a call, this keeps it from becoming a jump. */
#define STAY() __asm__ volatile("" ::: "memory")
#define USE(pointer) __asm__ volatile("" : : "r"(pointer) : "memory")

static volatile long sink;

KEEP void frameless_leaf(void)
{
	sink++;
}

KEEP void framed_leaf(void)
{
	char buffer[1000]; /* too large for a red zone */

	USE(buffer);
}

KEEP void callee(void)
{
	sink++;
}

/* The link register holds the caller before the call, and is stale after it. */
KEEP void non_leaf(void)
{
	sink++;
	callee();
	sink++;
}

/* The way out for zero needs no frame, so the prologue comes late. */
KEEP void descend(int levels)
{
	if (!levels)
		return;
	descend(levels - 1);
	sink++;
}

KEEP void under_variable_frame(void)
{
	sink++;
}

KEEP void variable_frame(long size)
{
	char buffer[size];

	USE(buffer);
	under_variable_frame();
	USE(buffer);
}

KEEP void system_call(void)
{
	sink += getppid();
}

KEEP void vdso(void)
{
	struct timespec resolution;

	/* Reading the time would start again at each tick, and never finish at this pace. */
	sink += clock_getres(CLOCK_MONOTONIC, &resolution);
}

KEEP void in_handler(void)
{
	sink++;
}

KEEP void handler(int number)
{
	in_handler();
	sink += number;
}

KEEP void signalled(pid_t self)
{
	sink += kill(self, SIGUSR1);
}

KEEP void tour(pid_t self)
{
	frameless_leaf();
	non_leaf();
	/* The call before this one has left a return address in the slot that it does not use. */
	framed_leaf();
	descend(4);
	variable_frame(100 + (sink & 15));
	system_call();
	vdso();
	signalled(self);
	STAY();
}

KEEP void plain(pid_t self)
{
	tour(self);
	STAY();
}

/* It keeps its CFA in a register that is neither the stack pointer nor the frame pointer. */
void odd(pid_t self);

#if defined(__aarch64__)
#define ODD \
	"stp x29, x30, [sp, -32]!; .cfi_def_cfa_offset 32; .cfi_offset 29, -32; .cfi_offset 30, -24\n" \
	"mov x29, sp; str x19, [sp, 16]; .cfi_offset 19, -16\n" \
	"mov x19, sp; .cfi_def_cfa_register 19\n" \
	"bl tour; .cfi_def_cfa_register 31\n" \
	"ldr x19, [sp, 16]; ldp x29, x30, [sp], 32; .cfi_def_cfa_offset 0\n" \
	".cfi_restore 19; .cfi_restore 29; .cfi_restore 30; ret\n"
#elif defined(__powerpc64__)
#define ODD \
	"mflr 0; std 0, 16(1); .cfi_offset 65, 16; std 30, -16(1); .cfi_offset 30, -16\n" \
	"stdu 1, -48(1); .cfi_def_cfa_offset 48; mr 30, 1; .cfi_def_cfa_register 30\n" \
	"bl tour; nop; addi 1, 1, 48; .cfi_def_cfa 1, 0\n" \
	"ld 30, -16(1); ld 0, 16(1); mtlr 0; blr\n"
#else
#define ODD \
	"push %rbx; .cfi_def_cfa_offset 16; .cfi_offset %rbx, -16\n" \
	"mov %rsp, %rbx; .cfi_def_cfa_register %rbx\n" \
	"call tour; pop %rbx; .cfi_def_cfa %rsp, 8; ret\n"
#endif

#ifndef WITHOUT_CFI
__asm__(".pushsection .text; .p2align 4; .type odd, @function\nodd: .cfi_startproc\n" ODD
	".cfi_endproc; .size odd, . - odd; .popsection");
#endif

KEEP void child(void)
{
	pid_t self = getpid();

	signal(SIGUSR1, handler);
	/* The loader takes a thousand steps to bind a function: leave it just one. */
	clock_getres(CLOCK_MONOTONIC, NULL);
	ptrace(PTRACE_TRACEME, 0, NULL, NULL);
	kill(self, SIGSTOP);
	plain(self);
#ifndef WITHOUT_CFI
	odd(self);
#endif
	kill(self, SIGUSR2);
}

int main(void)
{
	pid_t pid = fork();
	int status = 0;

	if (pid == 0) {
		child();
		/* Code without rules is read from the process, and the profiler may be behind. */
		sleep(60);
		_exit(0);
	}
	while (waitpid(pid, &status, 0) == pid && WIFSTOPPED(status) && WSTOPSIG(status) != SIGUSR2)
		ptrace(PTRACE_SINGLESTEP, pid, NULL, WSTOPSIG(status) == SIGUSR1 ? SIGUSR1 : 0L);
	ptrace(PTRACE_DETACH, pid, NULL, NULL);
	return !WIFSTOPPED(status);
}
