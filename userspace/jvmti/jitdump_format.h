/* The layout of a jitdump file. The reader in jit/ shares it with the agent. */
#pragma once

#include <stdint.h>

#define JITDUMP_MAGIC 0x4A695444U
#define JITDUMP_TSC_STAMPS 1U /* in `flags` */

/* In `pad`, which perf does not read. */
#define JITDUMP_PAD_V8 0xDEADBEEFU
#define JITDUMP_PAD_CLOCK 0x4B4C4300U /* "CLK"; the low byte is the stamps' clockid_t */

typedef struct {
	uint32_t magic, version, size, machine, pad, pid;
	uint64_t stamp, flags;
} JitdumpHeader;

enum {
	JITDUMP_LOAD,
	JITDUMP_MOVE,
	JITDUMP_DEBUG,
	JITDUMP_CLOSE,
	JITDUMP_UNWIND
};

typedef struct {
	uint32_t id, size;
	uint64_t stamp;
} JitdumpPrefix;

/* A name and the code follow. */
typedef struct {
	JitdumpPrefix prefix;
	uint32_t pid, tid;
	uint64_t vma, address, size, number;
} JitdumpLoad;

typedef struct {
	JitdumpPrefix prefix;
	uint32_t pid, tid;
	uint64_t vma, old_address, address, size, number;
} JitdumpMove;

/* `count` lines follow. It describes the next load, as does a JitdumpUnwind. */
typedef struct {
	JitdumpPrefix prefix;
	uint64_t address, count;
} JitdumpDebug;

/* A file name follows. */
typedef struct {
	uint64_t address;
	uint32_t line, column;
} JitdumpLine;

/* `size` bytes follow: .eh_frame, then .eh_frame_hdr, which the specification reverses. */
typedef struct {
	JitdumpPrefix prefix;
	uint64_t size, header_size, mapped_size;
} JitdumpUnwind;
