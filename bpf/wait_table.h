/* SPDX-License-Identifier: (MIT OR GPL-2.0-only) */
/* The threads that have waited. For `wakeup`, the source that samples wakers has it too. */
#pragma once

#include "bpf/source.h"

/* By the task's address. */
MAP(own_waits, BPF_MAP_TYPE_HASH, __u64, struct wait, 0);

static __always_inline struct wait *wait_of(__u64 task)
{
	return bpf_map_lookup_elem(&own_waits, &task);
}
