/* SPDX-License-Identifier: (MIT OR GPL-2.0-only) */
/* PHP: its frames, which are not on the stack, and its JIT's code, which has no frame of its own.
 */
#pragma once

#include <stddef.h>

#include "bpf/step.h"

/* Addresses are as linked, and offsets are in bytes. */
struct php_layout {
	__u64 current_frame; /* executor_globals.current_execute_data */
	__u64 in_loop;	     /* in execute_ex(), where its frame is complete */
	__u32 function_file; /* the first and last lines follow it */
};

#define PHP_LAYOUT(walk) ((const struct php_layout *)(walk)->runtime.layout)

/*
 * execute_ex() jumps to compiled code, which runs in its frame and is stepped by its rule. On arm64
 * that code moves the stack pointer, and leaves the frame pointer alone.
 */
WALK_FUNCTION int php_step(walk_handle handle)
{
	struct walk *walk = walk_for(RUNTIME_PHP, handle);

	if (!walk)
		return WALK_BAD_FRAME;
	if (walk_emit_runtime(walk, 0, NULL, 0))
		return WALK_TOO_DEEP;
	arch_doubt_sp(walk, walk->frame.sp);
	return walk_return(walk, walk->runtime.bias + PHP_LAYOUT(walk)->in_loop, walk->frame.sp,
			   walk->frame.fp);
}

WALK_UNUSED_HOOK(php_note_rest)

#ifdef __bpf__
#include "bpf/runtime/php_frames.h"
#endif
