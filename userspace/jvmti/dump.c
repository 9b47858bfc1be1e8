#include "jvmti/dump.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/uio.h>
#include <unistd.h>

#include "jvmti/jitdump_format.h"

/* This library's ELF header, which the linker names. */
extern const Elf64_Ehdr own_header __asm__("__ehdr_start") __attribute__((visibility("hidden")));

struct Dump {
	pthread_mutex_t lock;
	int fd;
	clockid_t clock;
	off_t size;
	uint64_t count;
	bool failing, finished;
};

static uint64_t stamp(const Dump *dump)
{
	struct timespec now;

	clock_gettime(dump->clock, &now);
	return now.tv_sec * UINT64_C(1000000000) + now.tv_nsec;
}

/* All or nothing, so that a full disk costs only the records that did not fit. */
static int append(Dump *dump, const struct iovec *parts, int count)
{
	size_t size = 0;

	for (int i = 0; i < count; i++)
		size += parts[i].iov_len;

	ssize_t written = pwritev(dump->fd, parts, count, dump->size);
	int reason = written < 0 ? errno : ENOSPC;

	if (written == (ssize_t)size) {
		dump->size += written;
		return 0;
	}
	return ftruncate(dump->fd, dump->size) ? errno : reason;
}

/* perf and smolder both learn of the file from an executable mapping of it. */
static int start(Dump *dump)
{
	JitdumpHeader header = {
		.magic = JITDUMP_MAGIC,
		.version = 1,
		.size = sizeof(header),
		.machine = own_header.e_machine,
		.pad = JITDUMP_PAD_CLOCK | dump->clock,
		.pid = getpid(),
		.stamp = stamp(dump),
	};
	int reason = append(dump, &(struct iovec){&header, sizeof(header)}, 1);

	if (!reason && mmap(NULL, sizeof(header), PROT_READ | PROT_EXEC, MAP_PRIVATE, dump->fd,
			    0) == MAP_FAILED)
		reason = errno;
	return reason;
}

Dump *dump_open(const char *folder, clockid_t clock)
{
	char path[PATH_MAX];

	if (snprintf(path, sizeof(path), "%s/jit-%d.dump", folder, getpid()) >= PATH_MAX) {
		errno = ENAMETOOLONG;
		return NULL;
	}
	/* The folder may be shared, so what is there under this name is never written through. */
	unlink(path);

	int fd = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

	if (fd < 0)
		return NULL;

	Dump *dump = malloc(sizeof(*dump));
	int reason = ENOMEM;

	if (dump) {
		*dump = (Dump){.lock = PTHREAD_MUTEX_INITIALIZER, .fd = fd, .clock = clock};
		reason = start(dump);
	}
	if (!reason)
		return dump;
	unlink(path);
	close(fd);
	free(dump);
	errno = reason;
	return NULL;
}

/* A whole debug record, but for its stamp; or NULL. */
static JitdumpDebug *encode_lines(const DumpCode *code)
{
	size_t file_size = code->line_count ? strlen(code->file) + 1 : 0;
	size_t size = sizeof(JitdumpDebug) + code->line_count * (sizeof(JitdumpLine) + file_size);
	JitdumpDebug *debug = code->line_count ? malloc(size) : NULL;

	if (!debug)
		return NULL;
	*debug = (JitdumpDebug){
		{JITDUMP_DEBUG, size, 0}, (uintptr_t)code->address, code->line_count};

	char *at = (char *)(debug + 1);

	for (size_t i = 0; i < code->line_count; i++) {
		JitdumpLine line = {(uintptr_t)code->lines[i].address, code->lines[i].line, 0};

		at = mempcpy(mempcpy(at, &line, sizeof(line)), code->file, file_size);
	}
	return debug;
}

int dump_add(Dump *dump, const DumpCode *code)
{
	size_t name_size = strlen(code->name) + 1;
	JitdumpDebug *debug = encode_lines(code);
	JitdumpLoad load = {
		.prefix = {JITDUMP_LOAD, sizeof(load) + name_size + code->size, 0},
		.pid = getpid(),
		.tid = gettid(),
		.vma = (uintptr_t)code->address,
		.address = (uintptr_t)code->address,
		.size = code->size,
	};
	const struct iovec parts[] = {
		{debug, debug ? debug->prefix.size : 0},
		{&load, sizeof(load)},
		{(void *)code->name, name_size},
		{(void *)code->address, code->size},
	};

	/* Stamped under the lock, so that the file is in time order. */
	pthread_mutex_lock(&dump->lock);
	load.prefix.stamp = stamp(dump);
	load.number = dump->count++;
	if (debug)
		debug->prefix.stamp = load.prefix.stamp;

	int reason = dump->finished ? 0 : append(dump, parts, 4);
	bool is_news = !dump->failing;

	dump->failing = reason != 0;
	pthread_mutex_unlock(&dump->lock);
	free(debug);
	return is_news ? reason : 0;
}

void dump_finish(Dump *dump)
{
	pthread_mutex_lock(&dump->lock);

	JitdumpPrefix end = {JITDUMP_CLOSE, sizeof(end), stamp(dump)};

	append(dump, &(struct iovec){&end, sizeof(end)}, 1);
	dump->finished = true;
	pthread_mutex_unlock(&dump->lock);
}
