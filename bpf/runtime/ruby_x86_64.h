/* SPDX-License-Identifier: (MIT OR GPL-2.0-only) */
/*
 * Steps generated code in a Ruby process on x86-64. YJIT has one native frame, however many Ruby
 * calls it makes: three saved registers, and a few more while a stub calls out. It leaves rbp
 * alone, except with --yjit-perf, when it keeps a frame pointer, as ZJIT does.
 */
#pragma once

#include "bpf/runtime/ruby_jit.h"

#define RUBY_JIT_SAVED 3
#define RUBY_JIT_MOST_SAVED 16

/* Whether `address` follows a call in the interpreter. */
WALK_FUNCTION int ruby_is_return(walk_handle handle, __u64 address)
{
	struct walk *walk = walk_for(RUNTIME_RUBY, handle);
	__u8 code[6];

	if (!walk || !ruby_is_in_interpreter(walk, address) ||
	    walk_read(walk, code, sizeof(code), address - sizeof(code)))
		return 0;
	return (code[4] == 0xff && code[5] >> 3 == 0x1a) || /* call *%reg */
	       (code[3] == 0xff && code[4] >> 3 == 0x0a) || /* call *disp8(%reg) */
	       (code[0] == 0xff && code[1] >> 3 == 0x12) || /* call *disp32(%reg) */
	       code[1] == 0xe8;				    /* of a function that jumped here */
}

/* Moves to the caller, if the frame's saved words end at `top`; else WALK_NO_RULES. */
WALK_FUNCTION int ruby_step_from(walk_handle handle, __u64 top)
{
	struct walk *walk = walk_for(RUNTIME_RUBY, handle);

	if (!walk)
		return WALK_BAD_FRAME;

	__u64 word = walk_stack_word(walk, top), fp = walk->frame.fp;

	if (top == fp) {
		fp = word;
		top += 8;
		word = walk_stack_word(walk, top);
	} else if (!ruby_is_return(handle, word)) {
		return WALK_NO_RULES;
	}
	if (ruby_emit_jit(walk))
		return WALK_TOO_DEEP;
	return walk_return(walk, word, top + 8, fp);
}

WALK_FUNCTION int ruby_step(walk_handle handle)
{
	struct walk *walk = walk_for(RUNTIME_RUBY, handle);
	int stop = WALK_NO_RULES;

	if (!walk)
		return WALK_BAD_FRAME;

	/* Only a leaf can be on its way in or out. */
	__u64 first = walk->frame.sp + (walk->frame.exact ? 0 : 8 * RUBY_JIT_SAVED);

#pragma GCC unroll 1
	for (__u64 i = 0; i < RUBY_JIT_MOST_SAVED && stop == WALK_NO_RULES; i++)
		stop = ruby_step_from(handle, first + 8 * i);
	/* Other code is an extension's, and userspace works out its frames. */
	return stop;
}
