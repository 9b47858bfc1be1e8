/* SPDX-License-Identifier: (MIT OR GPL-2.0-only) */
/* What a sample says of its process's perf map, and what userspace tells the kernel of it. */
#pragma once

#include <linux/types.h>

struct perf_map_hint {
	__u64 descriptor;
};

struct perf_map_version {
	__u64 length;
};
