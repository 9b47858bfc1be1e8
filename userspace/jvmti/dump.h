/* Writes this process's jitdump. Any thread may add code. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <time.h>

typedef struct Dump Dump;

/* Creates jit-PID.dump in `folder`. NULL with errno set on failure. */
Dump *dump_open(const char *folder, clockid_t clock);

/* It lasts until the next one. */
typedef struct {
	const void *address;
	uint32_t line;
} DumpLine;

typedef struct {
	const char *name;
	const void *address;
	size_t size;
	const char *file; /* of all the lines */
	const DumpLine *lines;
	size_t line_count;
} DumpCode;

/* Nothing is buffered. Returns 0, or the errno of the first failure in a row. */
int dump_add(Dump *dump, const DumpCode *code);
/* Ends the file. The dump stays valid, since other threads may still be adding code. */
void dump_finish(Dump *dump);
