/*
 * shapes NAME SECONDS spends that much CPU time under main > run > NAME, in a stack of one awkward
 * shape. `shapes tour` passes once, briefly, through each shape that only calls and returns.
 * On x86-64, link it with shapes_x86_64.S.
 */
#define _GNU_SOURCE
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#ifdef __clang__
#define KEEP __attribute__((noinline))
#else
#define KEEP __attribute__((noipa))
#endif
/* After a call, this keeps it from becoming a jump. */
#define STAY() __asm__ volatile("" ::: "memory")
#define USE(pointer) __asm__ volatile("" : : "r"(pointer) : "memory")

void asm_outer(void (*callback)(void), long rounds);

static volatile long sink;
static long rounds = 100000;
static double seconds;
static int depth = 3;

static int has_time(void)
{
	// NOLINTNEXTLINE(bugprone-signal-handler,cert-sig30-c): it is only a system call
	return (double)clock() / CLOCKS_PER_SEC < seconds;
}

KEEP void spin(void)
{
	for (long i = 0; i < rounds; i++)
		sink += i;
}

KEEP long tiny_leaf(long value)
{
	return value + 1;
}

/* Nearly all prologue and epilogue. */
KEEP long tiny_caller(long a, long b, long c, long d)
{
	return tiny_leaf(a) * b + c * d + a;
}

KEEP void tiny(void)
{
	for (long i = 0; i < rounds; i++)
		sink = tiny_caller(i, sink, i + 1, i + 2);
}

KEEP void plt(void)
{
	static const char *volatile text = "";

	for (long i = 0; i < rounds / 10 + 2; i++)
		sink += (long)strlen(text);
}

KEEP void vdso(void)
{
	struct timespec now;

	for (long i = 0; i < rounds / 10 + 1; i++)
		clock_gettime(CLOCK_MONOTONIC, &now);
}

KEEP void assembly(void)
{
#ifdef __x86_64__
	asm_outer(spin, rounds);
#endif
	STAY();
}

KEEP void large_frame(void)
{
	char buffer[40000];

	USE(buffer);
	spin();
	USE(buffer);
}

KEEP void variable_frame(long size)
{
	char buffer[size];

	USE(buffer);
	large_frame();
	USE(buffer);
}

KEEP void aligned_frame(long size)
{
	_Alignas(256) char buffer[256];

	USE(buffer);
	variable_frame(size);
	USE(buffer);
}

/* With both, gcc keeps the CFA in a slot of the frame. */
KEEP void aligned_variable_frame(long size, long b, long c, long d, long e, long f, long on_stack)
{
	_Alignas(64) char aligned[64];
	char buffer[size];

	USE(aligned);
	USE(buffer);
	aligned_frame(b + c + d + e + f + on_stack);
	USE(buffer);
}

KEEP void frames(void)
{
#ifdef WITHOUT_CFI /* no other way tells where that slot is */
	aligned_frame(100 + (sink & 1023));
#else
	aligned_variable_frame(100 + (sink & 1023), 1, 2, 3, 4, 5, 6);
#endif
	STAY();
}

KEEP long dispatch(long choice)
{
	switch (choice) {
	case 0:
		return tiny_leaf(sink) + choice;
	case 1:
		return tiny_leaf(3) * sink;
	case 2:
		return tiny_leaf(tiny_leaf(5)) - 9;
	case 3:
		return tiny_leaf(7) ^ sink;
	case 4:
		return tiny_leaf(11) << 3;
	case 5:
		return tiny_leaf(13) / 5;
	default:
		abort();
	}
}

KEEP void jump_table(void)
{
	for (long i = 0; i < rounds + 6; i++)
		sink = dispatch(i % 6);
}

KEEP void descend(int levels)
{
	if (levels > 1)
		descend(levels - 1);
	else
		spin();
	STAY();
}

KEEP void recursion(void)
{
	descend(depth);
	STAY();
}

KEEP void inner_handler(int number)
{
	spin();
	sink += number;
}

KEEP void outer_handler(int number)
{
	raise(SIGUSR2);
	sink += number;
}

/* The second handler runs on a stack of its own. */
KEEP void signals(void)
{
	static char stack[1 << 16];

	sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof(stack)}, NULL);
	sigaction(SIGUSR1, &(struct sigaction){.sa_handler = outer_handler}, NULL);
	sigaction(SIGUSR2, &(struct sigaction){.sa_handler = inner_handler, .sa_flags = SA_ONSTACK},
		  NULL);
	raise(SIGUSR1);
	STAY();
}

KEEP void last_handler(int number)
{
	while (has_time())
		spin();
	_exit(number != SIGILL && number != SIGTRAP);
}

/* The signal comes at the first instruction, so the address before it is another function's. */
KEEP void faults_at_once(void)
{
	__builtin_trap();
}

KEEP void fault(void)
{
	static void (*volatile function)(void) = faults_at_once;

	signal(SIGILL, last_handler);
	signal(SIGTRAP, last_handler);
	function();
	STAY();
}

KEEP void vforks(void)
{
	pid_t child = vfork(); // NOLINT(clang-analyzer-security.insecureAPI.vfork)

	if (child == 0)
		_exit(0);
	waitpid(child, NULL, 0);
	STAY();
}

KEEP void *thread_main(void *argument)
{
	spin();
	return argument;
}

KEEP void threads(void)
{
	pthread_t thread;

	rounds = 10000L * (depth > 3 ? depth : 1); /* a depth makes each thread live longer */
	if (pthread_create(&thread, NULL, thread_main, NULL) == 0)
		pthread_join(thread, NULL);
}

KEEP __attribute__((noreturn)) void never_returns(void)
{
	while (has_time())
		spin();
	exit(0);
}

KEEP void last_call(void)
{
	sink++;
	never_returns(); /* the last instruction */
}

KEEP void in_kernel(void)
{
	static char buffer[1 << 20];
	int zero = open("/dev/zero", O_RDONLY);

	sink += read(zero, buffer, sizeof(buffer));
	close(zero);
	STAY();
}

static void fork_left(unsigned path, int levels);
static void fork_right(unsigned path, int levels);

#define FORK(name) \
	KEEP static void name(unsigned path, int levels) \
	{ \
		if (levels == 0) \
			spin(); \
		else if (path & 1) \
			fork_left(path >> 1, levels - 1); \
		else \
			fork_right(path >> 1, levels - 1); \
		STAY(); \
	}
FORK(fork_left)
FORK(fork_right)

/* Never takes the same path twice. */
KEEP void distinct(void)
{
	static unsigned path;

	rounds = 20000;
	fork_left(path++, 24);
	STAY();
}

static const struct {
	const char *name;
	void (*function)(void);
	int is_toured;
} shapes[] = {
	{"tiny", tiny, 1},	     {"plt", plt, 1},		{"vdso", vdso, 0},
	{"assembly", assembly, 1},   {"frames", frames, 1},	{"jump_table", jump_table, 1},
	{"recursion", recursion, 1}, {"signals", signals, 0},	{"fault", fault, 0},
	{"vforks", vforks, 1},	     {"threads", threads, 0},	{"last_call", last_call, 1},
	{"in_kernel", in_kernel, 0}, {"distinct", distinct, 0},
};

KEEP void run(void (*function)(void))
{
	do
		function();
	while (has_time());
}

int main(int argc, char **argv)
{
	if (argc < 2)
		return 2;
	int is_tour = strcmp(argv[1], "tour") == 0;

	if (is_tour)
		rounds = 2;
	if (argc > 2)
		seconds = strtod(argv[2], NULL) + (double)clock() / CLOCKS_PER_SEC;
	if (argc > 3)
		depth = (int)strtol(argv[3], NULL, 10);
	for (size_t i = 0; i < sizeof(shapes) / sizeof(shapes[0]); i++)
		if (is_tour ? shapes[i].is_toured : strcmp(argv[1], shapes[i].name) == 0)
			run(shapes[i].function);
	return 0;
}
