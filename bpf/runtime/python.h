/* SPDX-License-Identifier: (MIT OR GPL-2.0-only) */
/* CPython: its frames, which are not on the stack, and the code that it generates, which is. */
#pragma once

#include "bpf/runtime/python_types.h"
#include "bpf/step.h"

#if REGISTER_LR < 0 /* x86-64 */
#include "bpf/runtime/python_x86_64.h"
#else
/* Elsewhere the trampolines keep a frame pointer, and the reader claims no code. */
WALK_FUNCTION int python_step(walk_handle handle)
{
	return step_frame_pointer(handle, 1);
}
#endif

WALK_UNUSED_HOOK(python_note_rest)

#ifdef __bpf__
#include "bpf/runtime/python_threads.h"
#endif
