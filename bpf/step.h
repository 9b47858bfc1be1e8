/* SPDX-License-Identifier: (MIT OR GPL-2.0-only) */
/* One step of a native walk, by a compact rule. It is compiled twice: see walk.h. */
#pragma once

#include "bpf/arch.h"
#include "bpf/walk.h"

/* No stack is this large, so a frame pointer further off than this is just a number. */
#define FRAME_POINTER_REACH (64ULL << 20)
#define DWARF_PPC64_LR 65

/* 0 on success. */
WALK_INLINE int step_register(const struct walk *walk, __s64 number, __u64 *value)
{
	__u64 index = number == DWARF_PPC64_LR && REGISTER_LR == 32 ? 32 : number;

	if (number == REGISTER_SP) {
		*value = walk->frame.sp;
		return 0;
	}
	if (number == REGISTER_FP) {
		*value = walk->frame.fp;
		return 0;
	}
	/* Keeps the compiler from checking one copy of the index and using another. */
	__asm__ volatile("" : "+r"(index));
	if (!walk->frame.exact || index >= WALK_REGISTERS)
		return 1;
	*value = walk->frame.regs[index];
	return 0;
}

/* Finds the caller's value of register `number`; 0 on success. */
WALK_INLINE int step_recover(struct walk *walk, __u32 place, __s64 operand, __s64 number, __u64 cfa,
			     __u64 *value)
{
	if (place == PLACE_CFA || place == PLACE_FP) {
		*value = walk_stack_word(walk,
					 (place == PLACE_CFA ? cfa : walk->frame.fp) + operand);
		return 0;
	}
	*value = 0;
	if (place == PLACE_LOST)
		return 0;
	return step_register(walk, place == PLACE_SAME ? number : operand, value);
}

/* Moves to a caller that unwind rules have found. */
WALK_INLINE int step_return(struct walk *walk, __u64 pc, __u64 cfa, __u64 fp)
{
	/* PowerPC's entry code is no caller: it clears the link register and the back chain. */
	if (REGISTER_LR == 32 && !pc && !walk_stack_word(walk, cfa) && !walk->unreadable)
		return WALK_WHOLE;
	/* A fiber's first function is often given no return address. A walk astray finds zeros too.
	 */
	if (REGISTER_LR != 32 && !pc && !walk->frame.is_guessed && !walk->unreadable)
		return WALK_WHOLE;
	if (arch_is_fiber_start(walk, arch_return_address(walk, pc), fp) && !walk->unreadable)
		return WALK_WHOLE;
	return walk_return(walk, arch_return_address(walk, pc), cfa, fp);
}

WALK_INLINE int step_cfa(struct walk *walk, const struct unwind_rule *rule)
{
	__u64 cfa, pc, fp;

	if (step_register(walk, rule->cfa_register, &cfa))
		return WALK_COMPLEX;
	cfa += rule->cfa_offset;
	if (rule->kind == RULE_CFA_LINKED)
		cfa = walk_stack_word(walk, cfa);
	if (rule->kind == RULE_CFA_LOADED || rule->kind == RULE_CFA_LINKED)
		cfa = walk_stack_word(walk, cfa) + rule->cfa_addend;
	else if (rule->kind == RULE_PLT && (__s16)(walk->frame.pc & 15) >= rule->cfa_addend)
		cfa += 8;
	if (arch_mend_cfa(walk, rule, &cfa))
		return WALK_BAD_FRAME;
	/*
	 * Only a leaf can be without a frame, or on PowerPC a caller of the vDSO. A caller may be
	 * on another stack, even a lower one.
	 */
	if (cfa == walk->frame.sp && !walk->frame.exact &&
	    (REGISTER_LR != 32 || walk_stack_word(walk, cfa + rule->ra_operand) == walk->frame.pc))
		return WALK_BAD_FRAME;
	if (step_recover(walk, rule->fp_place, rule->fp_operand, REGISTER_FP, cfa, &fp) ||
	    step_recover(walk, rule->ra_place, rule->ra_operand, REGISTER_LR, cfa, &pc))
		return WALK_COMPLEX;
	return step_return(walk, pc, cfa, fp);
}

WALK_FUNCTION int step_frame_pointer(walk_handle handle, __u32 is_declared)
{
	struct walk *walk = walk_of(handle);

	/* Callers leave out an argument that is never used, and the verifier refuses that. */
	__asm__ volatile("" : : "r"(is_declared));
	if (!walk)
		return WALK_BAD_FRAME;
	if (!is_declared && REGISTER_LR != 32 &&
	    walk->frame.fp - walk->frame.sp > FRAME_POINTER_REACH)
		return WALK_BAD_FRAME;
	walk->frame.is_guessed = 1;
	return arch_step_frame_pointer(handle, walk);
}

WALK_FUNCTION int step_signal(walk_handle handle)
{
	struct walk *walk = walk_of(handle);
	int stop = walk ? arch_step_signal(walk) : WALK_BAD_FRAME;

	if (walk && stop == WALK_GOING)
		walk->frame.exact = 1;
	return stop;
}

/* The address that names the current frame, and whose rule steps it. */
WALK_INLINE __u64 step_address(const struct walk *walk)
{
	return walk->frame.pc - 1 + (walk->frame.exact & 1);
}

/* Records the current frame as a native one; non-zero if there is no room. */
WALK_INLINE int step_emit(struct walk *walk)
{
	if (walk_emit(walk, step_address(walk)))
		return 1;
	return walk->flags & RUNTIME_WANTS_SP &&
	       walk_emit(walk, TAG_SP << WORD_TAG_SHIFT | WORD_VALUE(walk->frame.sp));
}

/* Moves to the caller. After WALK_COMPLEX, the frame is as it was. */
WALK_INLINE int step_by_rule(walk_handle handle, struct walk *walk, const struct unwind_rule *rule)
{
	switch (rule->kind) {
	case RULE_CFA:
	case RULE_CFA_LOADED:
	case RULE_CFA_LINKED:
	case RULE_PLT:
		return step_cfa(walk, rule);
	case RULE_NONE:
	case RULE_FRAME_POINTER:
		return step_frame_pointer(handle, rule->kind == RULE_FRAME_POINTER);
	case RULE_SIGNAL:
		return step_signal(handle);
	case RULE_ENTRY:
		return WALK_WHOLE;
	default:
		return WALK_COMPLEX;
	}
}
