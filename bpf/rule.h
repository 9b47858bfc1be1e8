/* SPDX-License-Identifier: (MIT OR GPL-2.0-only) */
/*
 * A compact unwind rule: how to get from one frame to its caller. Registers have their DWARF
 * numbers. The walker tracks only the stack and frame pointers; the other registers are known in
 * the leaf and after a signal frame, and a rule that needs one elsewhere counts as RULE_COMPLEX.
 */
#pragma once

#include <linux/types.h>

/* Rules are paged in by chunks of a file, counted by file offset. */
#define CHUNK_SHIFT 16
#define CHUNK_SIZE (1U << CHUNK_SHIFT)

enum rule_kind {
	RULE_NONE,	    /* nothing is known about this code */
	RULE_FRAME_POINTER, /* the frame pointer leads to the caller */
	RULE_CFA,	    /* CFA = cfa_register + cfa_offset */
	RULE_CFA_LOADED,    /* CFA = *(cfa_register + cfa_offset) + cfa_addend */
	RULE_CFA_LINKED,    /* CFA = **(cfa_register + cfa_offset) + cfa_addend */
	RULE_PLT,	    /* as RULE_CFA, plus 8 if (pc & 15) >= cfa_addend */
	RULE_SIGNAL,	    /* the kernel's signal frame lies at the stack pointer */
	RULE_ENTRY,	    /* there is no caller: the stack is whole */
	RULE_COMPLEX,	    /* only the full CFI row will do */
};

/* Where the caller's value of a register is. */
enum rule_place {
	PLACE_SAME,	/* still in it; for the return address, in the link register */
	PLACE_CFA,	/* saved at CFA + the operand */
	PLACE_FP,	/* saved at this frame's frame pointer + the operand */
	PLACE_REGISTER, /* in the register that the operand names */
	PLACE_LOST,
};

struct unwind_rule {
	__u8 kind;
	__u8 cfa_register;
	__u8 ra_place, fp_place;
	__s32 cfa_offset;
	union {
		__s16 cfa_addend;
		__s16 is_inferred; /* of a RULE_CFA: it comes from the instructions, not a table */
		__s16 bare;	   /* only in the kernel's cache: an enum walk_bare */
	};
	union {
		__s16 ra_operand;
		__s16 claimant; /* only in the kernel's cache: see claims.h */
	};
	__s32 fp_operand;
};
_Static_assert(sizeof(struct unwind_rule) == 16, "rules are compared as bytes");
