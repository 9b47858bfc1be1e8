/* SPDX-License-Identifier: (MIT OR GPL-2.0-only) */
/* Puts right the kernel's own call chain, on CPUs where a link register may hold a caller. */
#pragma once

#include "bpf/arch.h"
#include "bpf/scratch.h"

#if REGISTER_LR >= 0
/* Mends the chain from the interrupted PC at `start`. */
WALK_FUNCTION int mend_kernel_part(__u32 slot, __u64 start, __u64 value)
{
	struct scratch *scratch = scratch_of(slot);

	PIN(start);
	if (!scratch || start >= MAX_KERNEL_FRAMES)
		return 0;
	scratch->record.kernel_words =
		start + arch_mend_kernel_chain(slot, &scratch->words[start],
					       scratch->record.kernel_words - start, value);
	return 0;
}

/* Comes right after sample_begin(). `value` is the event's KERNEL_CHAIN_REGISTER, or 0. */
WALK_FUNCTION int mend_kernel_chain(__u32 slot, __u64 value)
{
	mend_kernel_part(slot, 0, value);
#ifdef CHAIN_INTERRUPT
	const struct scratch *scratch = scratch_of(slot);

#pragma clang loop unroll(disable)
	for (__u32 i = 1; scratch && i < MAX_KERNEL_FRAMES && i < scratch->record.kernel_words; i++)
		if (scratch->words[i - 1] == CHAIN_INTERRUPT)
			mend_kernel_part(slot, i, 0);
#endif
	return 0;
}
#else
#define mend_kernel_chain(slot, value) ((void)0)
#endif
