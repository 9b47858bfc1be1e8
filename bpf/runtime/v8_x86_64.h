/* SPDX-License-Identifier: (MIT OR GPL-2.0-only) */
/* What V8's walker knows of x86-64. */
#pragma once

#include "bpf/walk.h"

/* The function being entered, and the interpreter's place. */
#define V8_REGISTER_FUNCTION 5
#define V8_REGISTER_BYTECODE 12
#define V8_REGISTER_OFFSET 9

/* Whether the frame pointer is sure to be the caller's at the instruction that starts `code`. */
WALK_INLINE int v8_is_frameless(__u32 code)
{
	__u32 first = code & 0xff, three = code & 0xffffff;

	/* push %rbp; ret; ret $n; mov %rsp,%rbp in either encoding */
	return first == 0x55 || first == 0xc3 || first == 0xc2 || three == 0xe58948 ||
	       three == 0xec8b48;
}

/* Whether eight bytes of code end with one of the calls that V8 emits. */
WALK_INLINE int v8_ends_in_call(__u64 code)
{
	return (code >> 24 & 0xff) == 0xe8 ||	  /* call rel32 */
	       (code >> 48 & 0xf8ff) == 0xd0ff || /* call *%reg */
	       (code >> 40 & 0xf8ff) == 0x50ff || /* call *disp8(%reg) */
	       (code >> 16 & 0xf8ff) == 0x90ff;	  /* call *disp32(%reg) */
}
