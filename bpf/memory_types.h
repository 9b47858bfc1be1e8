/* SPDX-License-Identifier: (MIT OR GPL-2.0-only) */
/* What the programs for memory share with userspace. */
#pragma once

#include "bpf/method_probe.h"

/* One sample stands for this many bytes. */
#define MEMORY_INTERVAL_SHIFT 19
#define MEMORY_INTERVAL (1ULL << MEMORY_INTERVAL_SHIFT)

enum range_kind {
	RANGE_BLOCK,
	RANGE_MAPPING,	/* of which any part can be given back */
	RANGE_UNPLACED, /* its call has yet to return: a CHANGE_PLACED of its thread follows */
	RANGE_UNPLACED_MAPPING,
	RANGE_OBJECT, /* of a JVM, with its class in place of its address; only under `alloc` */
	RANGE_PAGE,
	RANGE_REGION, /* a page whose fault may have brought in a huge page */
};

/* What a sample of memory has in the place of its counters. Of a fault, `size` is RssAnon. */
struct sampled_range {
	__u64 address, size, kind;
};

/* It is clear of enum record_type's values. */
#define RECORD_MEMORY_CHANGE 64

enum memory_change {
	CHANGE_FREED,
	CHANGE_UNMAPPED,
	CHANGE_PLACED, /* at address 0, if the call failed */
	CHANGE_OOM_KILLED,
};

struct memory_change_record {
	__u8 type, source, change, padding[5];
	__u32 pid, tid;
	__u64 time, address, size;
};

/* What a probe's place means, with its arguments. */
enum site_role {
	SITE_SAMPLED,	 /* address, size, weight */
	SITE_MAPPED,	 /* address, size */
	SITE_NEW_OBJECT, /* class, weight */
	SITE_FREED,	 /* address */
	SITE_UNMAPPED,	 /* address, size */
	SITE_FREE_CALL,	 /* address; of any block, sampled or not */
	SITE_NEW_RETURN, /* a `ret` at which C++'s new can end */
	SITE_NEW,	 /* size */
	/* The entries of functions whose returns are probed too. */
	SITE_MALLOC,	     /* size */
	SITE_CALLOC,	     /* size, count */
	SITE_REALLOC,	     /* size, address, and perhaps a count */
	SITE_POSIX_MEMALIGN, /* size, where the address goes */
	SITE_MMAP,	     /* size, protection, flags */
};

#define SITE_ARGUMENTS 3
#define MAX_MEMORY_SITES 4096
/* Linux 5.10 does not tell a program which probe ran it, so a site is known by its address. */
#define SITE_PAGE_MASK 0xfff

/* A site that is in every process has a `pid` of 0, and only the address's place in its page. */
struct process_address {
	__u64 pid, address;
};

struct memory_site {
	__u32 role;
	__u32 reserves_flag; /* MAP_NORESERVE, which differs by CPU */
	struct probe_argument arguments[SITE_ARGUMENTS];
};

/* The last faults in the addresses of one huge page. */
struct region_faults {
	__u64 first_page, last_time;
};

/* A thread's outermost call of an allocator. */
struct allocator_call {
	__u32 depth, is_sampled;
	__u64 result_at;
	__u64 new_sp, new_pc,
		new_caller; /* of C++'s new at its entry; `new_sp` is 0 in any other */
};

/* A page table's entries are 8 bytes, and a huge page takes the place of one table. */
static inline __attribute__((always_inline)) __u32 huge_page_shift(__u32 page_shift)
{
	return 2 * page_shift - 3;
}

/* One page is sampled in each MEMORY_INTERVAL of a process's addresses. */
static inline __attribute__((always_inline)) int is_sampled_page(__u32 pid, __u64 address,
								 __u32 page_shift)
{
	__u64 bits =
		((address >> MEMORY_INTERVAL_SHIFT) + ((__u64)pid << 40)) * 0x9e3779b97f4a7c15ULL;

	bits = (bits ^ bits >> 32) * 0xbf58476d1ce4e5b9ULL >> 32;
	return !((bits ^ address) % MEMORY_INTERVAL >> page_shift);
}
