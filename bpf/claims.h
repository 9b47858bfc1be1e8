/* SPDX-License-Identifier: (MIT OR GPL-2.0-only) */
/*
 * Which of a process's runtimes steps a frame. It is compiled twice: see walk.h. A claimant is 1 +
 * the runtime's index in the walk, or 0 for none.
 */
#pragma once

#include "bpf/arch.h"
#include "bpf/walk.h"

WALK_INLINE __u32 claimant_of_address(const struct walk *walk, __u64 address)
{
	for (__u32 i = 0; i < PROCESS_RUNTIMES && walk->runtimes[i].kind; i++)
		for (__u32 j = 0; j < RUNTIME_CLAIMS; j++)
			if (address >= walk->runtimes[i].claims[j].start &&
			    address < walk->runtimes[i].claims[j].end)
				return i + 1;
	return 0;
}

/* Of several, the last: a JIT comes after an interpreter that only makes trampolines. */
WALK_INLINE __u32 claimant_of_generated(const struct walk *walk)
{
	__u32 claimant = 0;

	for (__u32 i = 0; i < PROCESS_RUNTIMES && walk->runtimes[i].kind; i++)
		if (walk->runtimes[i].flags & RUNTIME_CLAIMS_GENERATED)
			claimant = i + 1;
	return claimant;
}

/* For code in a file that has no rule of its own, or only an inferred one. */
WALK_INLINE __u32 claimant_of_bare(const struct walk *walk, __u32 object,
				   const struct unwind_rule *rule)
{
	if (rule->kind != RULE_NONE && (rule->kind != RULE_CFA || !rule->is_inferred))
		return 0;
	for (__u32 i = 0; i < PROCESS_RUNTIMES && walk->runtimes[i].kind; i++)
		if (walk->runtimes[i].flags & RUNTIME_CLAIMS_BARE &&
		    walk->runtimes[i].object == object)
			return i + 1;
	return 0;
}

WALK_INLINE enum walk_bare claim_bareness(const struct unwind_rule *rule)
{
	return rule->kind == RULE_CFA && rule->cfa_register == REGISTER_SP && rule->cfa_offset == 8
		       ? BARE_FRAMELESS
		       : BARE_YES;
}

/* Makes a claimant the runtime in hand, and says so in the stack. Non-zero if there is no room. */
WALK_FUNCTION int walk_take_up(walk_handle handle, __u32 claimant)
{
	struct walk *walk = walk_of(handle);
	__u64 index = claimant - 1;

	__asm__ volatile("" : "+r"(index));
	if (!WALK_HAS_ANY || !walk || index >= PROCESS_RUNTIMES)
		return 1;
	if (walk->in_hand == claimant)
		return 0;
	walk->in_hand = claimant;
	walk->runtime = walk->runtimes[index];
	__builtin_memset(walk->runtime_state, 0, sizeof(walk->runtime_state));
	return walk_emit(walk, runtime_owner_word(&walk->runtime));
}
