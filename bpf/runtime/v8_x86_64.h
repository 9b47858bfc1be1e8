/* SPDX-License-Identifier: (MIT OR GPL-2.0-only) */
/* What V8's walker knows of x86-64: see v8_cpu.h. */
#pragma once

#include "bpf/runtime/v8_cpu.h"

/* The function being entered, and the interpreter's place. */
#define V8_REGISTER_FUNCTION 5
#define V8_REGISTER_BYTECODE 12
#define V8_REGISTER_OFFSET 9

WALK_FUNCTION int v8_examine_leaf(walk_handle handle)
{
	struct walk *walk = walk_for(RUNTIME_V8, handle);
	__u32 code = walk ? v8_word(walk, walk->frame.pc) : 0;
	__u32 first = code & 0xff, three = code & 0xffffff;

	/* push %rbp; ret; ret $n; mov %rsp,%rbp in either encoding */
	if (first == 0x55 || first == 0xc3 || first == 0xc2 || three == 0xe58948 ||
	    three == 0xec8b48)
		return V8_LEAF_FRAMELESS;
	return V8_LEAF_UNSURE;
}

/* Whether eight bytes of code end with one of the calls that V8 emits. */
WALK_INLINE int v8_ends_in_call(__u64 code)
{
	return (code >> 24 & 0xff) == 0xe8 ||	  /* call rel32 */
	       (code >> 48 & 0xf8ff) == 0xd0ff || /* call *%reg */
	       (code >> 40 & 0xf8ff) == 0x50ff || /* call *disp8(%reg) */
	       (code >> 16 & 0xf8ff) == 0x90ff;	  /* call *disp32(%reg) */
}

/* The first of a leaf's top `count` words that could be a return address, less one; or 0. */
WALK_FUNCTION __u64 v8_search_stack(walk_handle handle, __u32 count)
{
	struct walk *walk = walk_for(RUNTIME_V8, handle);

	for (__u32 i = 0; walk && i < V8_PUSHED_WORDS && i < count; i++) {
		__u64 word = walk_stack_word(walk, walk->frame.sp + i * 8ULL);

		if (!WORD_TAG(word) && (__u32)word && v8_ends_in_call(v8_word(walk, word - 8)))
			return word - 1;
	}
	return 0;
}

#define v8_find_return(handle, walk, words) v8_search_stack(handle, words)

WALK_INLINE __u64 v8_left_frame(const struct walk *walk)
{
	return walk->frame.sp - 8;
}

/* Inference takes some builtins for frameless that are jumped to with a frame. */
WALK_INLINE __u64 v8_builtin_caller(walk_handle handle, const struct walk *walk)
{
	return walk->bare == BARE_FRAMELESS ? v8_search_stack(handle, 1) : 0;
}

WALK_INLINE int v8_step_out(walk_handle handle, struct walk *walk, V8_UNUSED enum v8_leaf leaf)
{
	return step_frame_pointer(handle, !walk->bare);
}
