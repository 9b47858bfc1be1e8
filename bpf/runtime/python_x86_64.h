/* SPDX-License-Identifier: (MIT OR GPL-2.0-only) */
/* Steps generated code in a CPython process on x86-64. */
#pragma once

#include "bpf/runtime/python_types.h"
#include "bpf/step.h"

/* The first eight bytes of the two trampolines that `-X perf` copies, after any endbr64. */
#define TRAMPOLINE_PLAIN 0x8348d1ff08ec8348ULL /* sub $8,%rsp; call *%rcx; add $8,%rsp; ret */
#define TRAMPOLINE_FRAME 0xc35dd1ffe5894855ULL /* push %rbp; mov; call *%rcx; pop %rbp; ret */
#define TRAMPOLINE_RETURN 6		       /* where the call returns to, in both */
#define TRAMPOLINE_LAST 10
#define ENDBR64_SIZE 4

/* Steps a trampoline that starts `into` bytes before the frame's place; else WALK_NO_RULES. */
WALK_FUNCTION int python_step_trampoline(walk_handle handle, __s64 into)
{
	struct walk *walk = walk_for(RUNTIME_PYTHON, handle);
	__u64 code;

	if (!walk || walk_read(walk, &code, sizeof(code), walk->frame.pc - into) ||
	    (code != TRAMPOLINE_PLAIN && code != TRAMPOLINE_FRAME))
		return WALK_NO_RULES;

	__u64 sp = walk->frame.sp, fp = walk->frame.fp;

	if (walk_emit_runtime(walk, PYTHON_WORD(PYTHON_TRAMPOLINE, 0), NULL, 0) ||
	    walk_emit(walk, TAG_SP << WORD_TAG_SHIFT | WORD_VALUE(sp)))
		return WALK_TOO_DEEP;
	if (into > 0 && into <= TRAMPOLINE_RETURN) {
		if (code == TRAMPOLINE_FRAME)
			fp = walk_stack_word(walk, sp);
		sp += 8;
	}
	return walk_return(walk, walk_stack_word(walk, sp), sp + 8, fp);
}

WALK_FUNCTION int python_step(walk_handle handle)
{
	struct walk *walk = walk_for(RUNTIME_PYTHON, handle);

	if (!walk)
		return WALK_BAD_FRAME;

	int stop = python_step_trampoline(handle, TRAMPOLINE_RETURN);

#pragma GCC unroll 1
	for (__s64 into = -ENDBR64_SIZE; into <= TRAMPOLINE_LAST; into++) {
		if (stop != WALK_NO_RULES || !walk->frame.exact)
			break;
		stop = python_step_trampoline(handle, into);
	}
	/* Other code is an extension's, as numba's is, and userspace works out its frames. */
	return stop;
}
