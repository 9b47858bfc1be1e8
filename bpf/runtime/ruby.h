/* SPDX-License-Identifier: (MIT OR GPL-2.0-only) */
/* CRuby: its control frames, which are not on the stack, and its JIT's frame, which is. */
#pragma once

#include "bpf/runtime/ruby_types.h"
#include "bpf/step.h"

#if REGISTER_LR < 0 /* x86-64 */
#include "bpf/runtime/ruby_x86_64.h"
#elif REGISTER_LR == 30
#include "bpf/runtime/ruby_aarch64.h"
#else
WALK_UNUSED_HOOK(ruby_step)
#endif

WALK_UNUSED_HOOK(ruby_note_rest)

#ifdef __bpf__
#include "bpf/runtime/ruby_frames.h"
#endif
