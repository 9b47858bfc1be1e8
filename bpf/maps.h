/* SPDX-License-Identifier: (MIT OR GPL-2.0-only) */
/* The maps that all sources share. Userspace sets their sizes. */
#pragma once

#include "bpf/kernel.h"
#include "bpf/shared.h"

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
} ring SEC(".maps");

/*
 * Values are declared by size and not by type, which spares the kernel from checking their BTF.
 * Before Linux 6.1, a perf event's program can only use hash maps that are preallocated.
 */
#define MAP(name, kind, Key, Value, flags) \
	struct { \
		__uint(type, kind); \
		__uint(map_flags, flags); \
		__uint(key_size, sizeof(Key)); \
		__uint(value_size, sizeof(Value)); \
	} name SEC(".maps")

MAP(processes, BPF_MAP_TYPE_HASH, __u32, struct process_entry, 0);
MAP(known_programs, BPF_MAP_TYPE_HASH, __u64, struct known_program, 0);
MAP(chunks, BPF_MAP_TYPE_HASH, struct chunk_key, struct chunk_entry, 0);
MAP(arena, BPF_MAP_TYPE_ARRAY, __u32, struct arena_block, BPF_F_MMAPABLE);
MAP(tallies, BPF_MAP_TYPE_PERCPU_ARRAY, __u32, struct tally, 0);
