/* SPDX-License-Identifier: (MIT OR GPL-2.0-only) */
/*
 * Steps generated code in a Ruby process on arm64. YJIT has one native frame, however many Ruby
 * calls it makes, and that has a frame record.
 */
#pragma once

#include "bpf/runtime/ruby_jit.h"

WALK_FUNCTION int ruby_step(walk_handle handle)
{
	struct walk *walk = walk_for(RUNTIME_RUBY, handle);

	if (!walk)
		return WALK_BAD_FRAME;

	int is_in_link = walk->frame.exact && ahead_read(handle, walk->frame.pc, 0) & AHEAD_IN_LINK;
	__u64 caller = is_in_link ? walk->frame.regs[REGISTER_LR]
				  : walk_stack_word(walk, walk->frame.fp + 8);

	/* Other code is an extension's, and userspace works out its frames. */
	if (!ruby_is_in_interpreter(walk, arch_return_address(walk, caller)))
		return WALK_NO_RULES;
	return ruby_emit_jit(walk) ? WALK_TOO_DEEP : arm64_step(walk, is_in_link);
}
