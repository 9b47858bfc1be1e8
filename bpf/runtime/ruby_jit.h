/* SPDX-License-Identifier: (MIT OR GPL-2.0-only) */
/* What the steps through a JIT's frame share, whatever the CPU. */
#pragma once

#include "bpf/runtime/ruby_types.h"
#include "bpf/step.h"

WALK_INLINE int ruby_is_in_interpreter(const struct walk *walk, __u64 address)
{
	return address - walk->runtime.bias - RUBY_LAYOUT(walk)->code <
	       RUBY_LAYOUT(walk)->code_size;
}

/* Non-zero if there is no room. */
WALK_INLINE int ruby_emit_jit(struct walk *walk)
{
	return walk_emit_runtime(walk, RUBY_WORD(RUBY_JIT, 0), (void *)0, 0) ||
	       walk_emit(walk, TAG_SP << WORD_TAG_SHIFT | WORD_VALUE(walk->frame.sp));
}
