/* SPDX-License-Identifier: (MIT OR GPL-2.0-only) */
/* What a sample says of its process's perf map, and what userspace tells the kernel of it. */
#pragma once

#include <linux/types.h>

struct perf_map_hint {
	__u64 has_generated_code;
};

/* Of a perf map, or a jitdump, that the process had open for writing. Zeros if there was none. */
struct perf_map_version {
	__u64 length : 39;
	__u64 is_dump : 1;
	__u64 descriptor : 24;
	__u32 inode; /* the low bits of its number */
	__u32 pid;   /* in the file's name, which is the process's id in its own namespace */
};
_Static_assert(sizeof(struct perf_map_version) == 16, "both sides lay it out alike");
