/* SPDX-License-Identifier: (MIT OR GPL-2.0-only) */
/* The arm64 instructions that matter in HotSpot's code. */
#pragma once

#include "bpf/walk.h"

#define A64_FP 29
#define A64_LR 30
#define A64_SP 31 /* in most places, this number is the zero register's */

#define A64_BASE_BITS (31U << 5)
#define A64_FP_FROM_SP 0x910003fd /* mov x29, sp */
#define A64_POLL 0xb940001f	  /* ldr wzr, [xn] */

WALK_INLINE __u32 a64_target(__u32 word)
{
	return word & 31;
}

WALK_INLINE __u32 a64_base(__u32 word)
{
	return word >> 5 & 31;
}

/* Of a pair that is loaded or stored. */
WALK_INLINE __u32 a64_second(__u32 word)
{
	return word >> 10 & 31;
}

WALK_INLINE __u32 a64_source(__u32 word)
{
	return word >> 16 & 31;
}

WALK_INLINE __s64 a64_signed(__u32 word, __u32 low, __u32 bits)
{
	return (__s32)(word << (32 - low - bits)) >> (32 - bits);
}

/* No code; brk, hlt and their kind. */
WALK_INLINE int a64_is_trap(__u32 word)
{
	return word >> 16 == 0 || word >> 24 == 0xd4;
}

WALK_INLINE int a64_is_return(__u32 word)
{
	return (word & ~A64_BASE_BITS) == 0xd65f0000;
}

WALK_INLINE int a64_is_jump(__u32 word)
{
	return word >> 26 == 5;
}

WALK_INLINE int a64_is_computed_jump(__u32 word)
{
	return (word & ~A64_BASE_BITS) == 0xd61f0000;
}

WALK_INLINE int a64_is_call(__u32 word)
{
	return word >> 26 == 0x25;
}

WALK_INLINE int a64_is_computed_call(__u32 word)
{
	return (word & ~A64_BASE_BITS) == 0xd63f0000;
}

/* b.cond; cbz, cbnz, tbz and tbnz. */
WALK_INLINE int a64_is_branch(__u32 word)
{
	return word >> 24 == 0x54 || (word & 0x7c000000) == 0x34000000;
}

/* How far a jump, a call or a branch goes, in bytes. */
WALK_INLINE __s64 a64_distance(__u32 word)
{
	if (!a64_is_branch(word))
		return 4 * a64_signed(word, 0, 26);
	return 4 * (word & 1 << 25 ? a64_signed(word, 5, 14) : a64_signed(word, 5, 19));
}

/* add or sub of a number, in 64 bits. Both of its registers can be sp. */
WALK_INLINE int a64_is_add(__u32 word)
{
	return (word & 0xbf800000) == 0x91000000;
}

WALK_INLINE __s64 a64_addend(__u32 word)
{
	__s64 number = (word >> 10 & 0xfff) << (word >> 22 & 1) * 12;

	return word & 1 << 30 ? -number : number;
}

/* add or sub of an extended register, which is how one is added to sp. */
WALK_INLINE int a64_is_add_register(__u32 word)
{
	return (word & 0xbfe00000) == 0x8b200000;
}

/* and xd, xn, #-16 */
WALK_INLINE int a64_is_align(__u32 word)
{
	return (word & 0xfffffc00) == 0x927cec00;
}

WALK_INLINE int a64_is_move(__u32 word)
{
	return (word & 0xffe0ffe0) == 0xaa0003e0;
}

/* A load or a store of any kind. */
WALK_INLINE int a64_is_access(__u32 word)
{
	return (word & 0x0a000000) == 0x08000000;
}

WALK_INLINE int a64_is_of_vectors(__u32 access)
{
	return access >> 26 & 1;
}

WALK_INLINE int a64_is_pair(__u32 word)
{
	return (word & 0x3a000000) == 0x28000000;
}

/* ld1 or st1 that moves its base. */
WALK_INLINE int a64_is_stepping_vectors(__u32 word)
{
	return (word & 0xbfa00000) == 0x0c800000;
}

/* What an access adds to its base register, if it names that number. */
WALK_INLINE __s64 a64_writeback(__u32 word)
{
	if (a64_is_pair(word) && word & 1 << 23)
		return a64_signed(word, 15, 7) *
		       (4 << (a64_is_of_vectors(word) ? word >> 30 : word >> 31));
	return (word & 0x3b200400) == 0x38000400 ? a64_signed(word, 12, 9) : 0;
}

/* Where a pair of 64-bit registers is loaded or stored, from the base as it was before. */
WALK_INLINE __s64 a64_pair_offset(__u32 word)
{
	return (word >> 23 & 3) == 1 ? 0 : 8 * a64_signed(word, 15, 7);
}

/* Whether a64_target() is a general register that the instruction may write. */
WALK_INLINE int a64_writes_target(__u32 word)
{
	if (a64_is_pair(word))
		return !a64_is_of_vectors(word) && word & 1 << 22;
	if (a64_is_access(word))
		return !a64_is_of_vectors(word) && (word & 3 << 22 || word >> 24 == 0x58);
	return (word & 0x1c000000) == 0x10000000 || (word & 0x0e000000) == 0x0a000000;
}
