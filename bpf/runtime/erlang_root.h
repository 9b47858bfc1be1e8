/* SPDX-License-Identifier: (MIT OR GPL-2.0-only) */
/* Steps from BEAM's generated code to the function that runs its scheduler. */
#pragma once

#include "bpf/runtime/erlang_types.h"
#include "bpf/step.h"

/* Whether the loop's return address is at `root`. If not, the code may be a NIF's own. */
WALK_INLINE int erlang_is_root(struct walk *walk, __u64 root)
{
	const struct erlang_layout *layout = ERLANG_LAYOUT(walk);

	/* The node has started, so userspace can now find its layout. */
	if (!layout->ranges) {
		walk_notice(walk, walk->frame.pc);
		return 0;
	}

	__u64 pc = arch_return_address(walk, walk_stack_word(walk, root));

	walk->unreadable = 0;
	return pc == walk->runtime.bias + layout->root_pc;
}

/* The loop keeps what erts_schedule() returns: mov %rax,%r13, or mov x21, x0. */
WALK_INLINE int erlang_is_scheduling(struct walk *walk)
{
	__u32 code = 0;

	walk_read(walk, &code, sizeof(code), walk->frame.pc);
	return REGISTER_LR < 0 ? code << 8 == 0xc5894900 : code == 0xaa0003f5;
}

/* `mark` is as in ERLANG_STEP. */
WALK_INLINE int erlang_return(struct walk *walk, __u64 mark, __u64 root, __u64 fp)
{
	__u64 value = erlang_is_scheduling(walk) ? 0 : ERLANG_VALUE(mark);

	if (walk_emit_runtime(walk, ERLANG_WORD(ERLANG_STEP, value), &walk->frame.fp, 1))
		return WALK_TOO_DEEP;
	return walk_return(walk, walk->runtime.bias + ERLANG_LAYOUT(walk)->root_pc, root + 8, fp);
}
