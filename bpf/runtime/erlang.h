/* SPDX-License-Identifier: (MIT OR GPL-2.0-only) */
/*
 * Erlang's BEAM. Each Erlang process has a stack of its own, on its heap, which only the kernel can
 * read in time. To the native walk, all generated code is one frame on the scheduler's stack.
 */
#pragma once

#include "bpf/runtime/erlang_types.h"
#include "bpf/step.h"

#if REGISTER_LR < 0 /* x86-64 */
#include "bpf/runtime/erlang_x86_64.h"
#elif REGISTER_LR == 30
#include "bpf/runtime/erlang_aarch64.h"
#else
WALK_UNUSED_HOOK(erlang_step)
WALK_UNUSED_HOOK(erlang_walk)
#endif

WALK_UNUSED_HOOK(erlang_note_rest)
