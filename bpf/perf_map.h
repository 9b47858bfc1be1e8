/* SPDX-License-Identifier: (MIT OR GPL-2.0-only) */
/* Reads the length of a process's perf map at the instant of a sample. */
#pragma once

#include "bpf/scratch.h"

/* Runs after the walk. `entry` is NULL if userspace has not described the process yet. */
static __always_inline void perf_map_stamp(__u32 slot, struct scratch *scratch,
					   const struct process_entry *entry)
{
	(void)slot, (void)scratch, (void)entry;
}
