/*
 * A JIT for x86-64 that does what its arguments say, in order. Code whose name starts with "a" is
 * only ever called by run_a(), and so on to "d", so every sample shows whether its name is right.
 *
 *   memfd              code goes in a memfd, not in anonymous memory
 *   descriptors N      opens N other files
 *   map MODE           starts a perf map: open, append (to what is there), reopen (per line)
 *   odd                lines have "0x" and CRLF
 *   dump STAMPS        starts a jitdump here: monotonic, raw, tsc, zero or late
 *   frameless          code keeps no frame pointer, and has an unwinding record
 *   load NAME AT       generates code at an offset, and describes it
 *   move NAME FROM TO  moves it
 *   run NAME AT MS     runs it for this much CPU time
 *   spin MS            runs native code likewise
 *   hold, half, flush  buffers what is written; writes half of the buffer; writes the rest
 *   truncate           empties the map
 *   fork ... exit      a child does what is between; "wait" waits for it
 *   user UID, say TEXT, sleep MS, pause (until standard input has a line), shell COMMAND
 */
#define _GNU_SOURCE
#include <err.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>
#include <x86intrin.h>

#include "../../userspace/jvmti/jitdump_format.h"

#define MEMORY (1 << 20)
#define CODE_SIZE 64

typedef void Code(void (*callee)(long), long rounds);

/* Both count rsi down, then call rdi. They differ in the first and last two instructions. */
static const char framed[CODE_SIZE] = "\x55\x48\x89\xe5"
				      "\x48\x89\xf0\x48\xff\xce\x75\xfb\x48\x97\xff\xd0"
				      "\x5d\xc3";
static const char frameless[CODE_SIZE] = "\x48\x83\xec\x38"
					 "\x48\x89\xf0\x48\xff\xce\x75\xfb\x48\x97\xff\xd0"
					 "\x48\x83\xc4\x38\xc3";
/* A CIE, and an FDE for code that starts 96 bytes before its pointer to it; then the end. */
static const char eh_frame[60] =
	"\x14\0\0\0\0\0\0\0\x01zR\0\x01\x78\x10\x01\x1b\x0c\x07\x08\x90\x01\0\0"
	"\x1c\0\0\0\x1c\0\0\0\xa0\xff\xff\xff\x40\0\0\0\0"
	"\x44\x0e\x40\x50\x0e\x08";

static struct {
	char *memory;
	bool memfd, odd, frameless, reopen, holding;
	const char *stamps; /* NULL for a perf map */
	char path[64];
	int fd;
	char buffer[1 << 16];
	size_t buffered;
	uint64_t loads, numbers[128]; /* by a name's first letter */
} toy;

static uint64_t read_clock(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * 1000000000ULL + now.tv_nsec;
}

__attribute__((noipa)) void called_back(long rounds)
{
	while (rounds-- > 0)
		__asm__ volatile("");
}

#define RUNNER(name) \
	__attribute__((noipa)) void name(Code *code, long milliseconds) \
	{ \
		uint64_t end = read_clock(CLOCK_THREAD_CPUTIME_ID) + milliseconds * 1000000; \
		while (read_clock(CLOCK_THREAD_CPUTIME_ID) < end) \
			code(called_back, 200000); \
	}
RUNNER(run_a)
RUNNER(run_b)
RUNNER(run_c)
RUNNER(run_d)
RUNNER(spin)

static void native_code(void (*callee)(long), long rounds)
{
	callee(rounds);
}

static char *memory(void)
{
	if (toy.memory)
		return toy.memory;

	int fd = toy.memfd ? memfd_create("doublemapper", 0) : -1;

	if (toy.memfd && ftruncate(fd, MEMORY))
		err(1, "ftruncate");
	toy.memory = mmap(NULL, MEMORY, PROT_READ | PROT_WRITE | PROT_EXEC,
			  toy.memfd ? MAP_SHARED : MAP_PRIVATE | MAP_ANONYMOUS, fd, 0);
	if (toy.memory == MAP_FAILED)
		err(1, "mmap");
	return toy.memory;
}

static void flush(size_t size)
{
	int fd = toy.reopen ? open(toy.path, O_WRONLY | O_CREAT | O_APPEND, 0644) : toy.fd;

	if (write(fd, toy.buffer, size) < 0)
		err(1, "%s", toy.path);
	if (toy.reopen)
		close(fd);
	toy.buffered -= size;
	memmove(toy.buffer, toy.buffer + size, toy.buffered);
}

static void put(const void *bytes, size_t size)
{
	memcpy(toy.buffer + toy.buffered, bytes, size);
	toy.buffered += size;
}

static JitdumpPrefix prefix(uint32_t id, size_t size)
{
	uint64_t stamp = read_clock(CLOCK_MONOTONIC);

	if (strcmp(toy.stamps, "tsc") == 0)
		stamp = __rdtsc();
	else if (strcmp(toy.stamps, "raw") == 0)
		stamp = read_clock(CLOCK_MONOTONIC_RAW);
	else if (strcmp(toy.stamps, "zero") == 0)
		stamp = 0;
	else if (strcmp(toy.stamps, "late") == 0)
		stamp += 5000;
	return (JitdumpPrefix){id, size, stamp};
}

static void start_map(const char *mode)
{
	snprintf(toy.path, sizeof(toy.path), "/tmp/perf-%d.map", getpid());
	toy.stamps = NULL;
	toy.reopen = strcmp(mode, "reopen") == 0;
	if (!toy.reopen)
		toy.fd = open(toy.path,
			      O_WRONLY | O_CREAT | O_APPEND | (strcmp(mode, "open") ? 0 : O_TRUNC),
			      0644);
}

static void start_dump(const char *stamps)
{
	JitdumpHeader header = {JITDUMP_MAGIC,	 1,
				sizeof(header),	 62,
				.pid = getpid(), .flags = strcmp(stamps, "tsc") == 0};

	if (strcmp(stamps, "raw") == 0)
		header.pad = JITDUMP_PAD_CLOCK | CLOCK_MONOTONIC_RAW;
	snprintf(toy.path, sizeof(toy.path), "jit-%d.dump", getpid());
	toy.stamps = stamps;
	toy.fd = open(toy.path, O_RDWR | O_CREAT | O_TRUNC, 0644);
	if (mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, toy.fd, 0) == MAP_FAILED)
		err(1, "%s", toy.path);
	put(&header, sizeof(header));
	flush(toy.buffered);
}

/* The loop is on line 10 of toy.src, and the call on line 20. */
static void put_load(const char *name, uint64_t address)
{
	static const char file[] = "toy.src", same[] = "\xff";
	const JitdumpLine lines[] = {{address, 10, 0}, {address + 12, 20, 0}};
	size_t size = sizeof(JitdumpDebug) + sizeof(lines) + sizeof(file) + sizeof(same);

	put(&(JitdumpDebug){prefix(JITDUMP_DEBUG, size), address, 2}, sizeof(JitdumpDebug));
	put(&lines[0], sizeof(*lines)), put(file, sizeof(file));
	put(&lines[1], sizeof(*lines)), put(same, sizeof(same));
	if (toy.frameless) {
		size = sizeof(JitdumpUnwind) + sizeof(eh_frame);
		put(&(JitdumpUnwind){prefix(JITDUMP_UNWIND, size), sizeof(eh_frame), 0, 0},
		    sizeof(JitdumpUnwind));
		put(eh_frame, sizeof(eh_frame));
	}
	size = sizeof(JitdumpLoad) + strlen(name) + 1 + CODE_SIZE;
	toy.numbers[*name & 127] = ++toy.loads;
	put(&(JitdumpLoad){prefix(JITDUMP_LOAD, size), getpid(), gettid(), address, address,
			   CODE_SIZE, toy.loads},
	    sizeof(JitdumpLoad));
	put(name, strlen(name) + 1);
	put(toy.frameless ? frameless : framed, CODE_SIZE);
}

static void load(const char *name, long from, long at)
{
	uint64_t address = (uintptr_t)memory() + at;

	memcpy(memory() + at, toy.frameless ? frameless : framed, CODE_SIZE);
	if (!*toy.path)
		return;
	if (from >= 0)
		put(&(JitdumpMove){prefix(JITDUMP_MOVE, sizeof(JitdumpMove)), getpid(), gettid(),
				   address, (uintptr_t)memory() + from, address, CODE_SIZE,
				   toy.numbers[*name & 127]},
		    sizeof(JitdumpMove));
	else if (toy.stamps)
		put_load(name, address);
	else
		toy.buffered += sprintf(toy.buffer + toy.buffered,
					toy.odd ? "0x%016lX 0x%x %s\r\n" : "%lx %x %s\n", address,
					CODE_SIZE, name);
	if (!toy.holding)
		flush(toy.buffered);
}

static long number(const char *text)
{
	return strtol(text, NULL, 0);
}

#define IS(word) (strcmp(*words, word) == 0)

/* Each returns how many words it has taken. */
static int set_up(char **words)
{
	if (IS("memfd"))
		return toy.memfd = true;
	if (IS("odd"))
		return toy.odd = true;
	if (IS("frameless"))
		return toy.frameless = true;
	if (IS("hold"))
		return toy.holding = true;
	if (IS("map"))
		start_map(words[1]);
	else if (IS("dump"))
		start_dump(words[1]);
	else if (IS("descriptors"))
		for (long i = number(words[1]); i > 0; i--)
			open("/dev/null", O_WRONLY);
	else if (IS("say"))
		dprintf(1, "%s\n", words[1]);
	else if (IS("spin"))
		spin(native_code, number(words[1]));
	else if (IS("sleep"))
		usleep(1000 * number(words[1]));
	else if (!(IS("user") && !setuid(number(words[1]))) &&
		 !(IS("shell") && !system(words[1]))) // NOLINT(cert-env33-c)
		errx(1, "cannot %s", *words);
	return 2;
}

static int act(char **words)
{
	static void (*const runners[])(Code *, long) = {run_a, run_b, run_c, run_d};
	int taken = 1;

	if (IS("load")) {
		load(words[1], -1, number(words[2]));
		taken = 3;
	} else if (IS("move")) {
		load(words[1], number(words[2]), number(words[3]));
		taken = 4;
	} else if (IS("run")) {
		runners[*words[1] - 'a']((Code *)(memory() + number(words[2])), number(words[3]));
		taken = 4;
	} else if (IS("half") || IS("flush")) {
		toy.holding = IS("half");
		flush(toy.holding ? toy.buffered / 2 : toy.buffered);
	} else if (IS("truncate")) {
		if (toy.reopen ? truncate(toy.path, 0) : ftruncate(toy.fd, 0))
			err(1, "%s", toy.path);
	} else if (IS("fork")) {
		if (fork() > 0)
			while (strcmp(words[taken++], "exit") != 0)
				continue;
	} else if (IS("exit")) {
		exit(0);
	} else if (IS("wait")) {
		wait(NULL);
	} else if (IS("pause")) {
		getchar();
	} else {
		taken = set_up(words);
	}
	return taken;
}

int main(int argc, char **argv)
{
	for (int i = 1; i < argc;)
		i += act(argv + i);
	return 0;
}
