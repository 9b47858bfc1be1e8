/* SPDX-License-Identifier: (MIT OR GPL-2.0-only) */
/* The language runtimes' walkers. Each has a reader in userspace/runtime/. */
#pragma once

#include "bpf/runtime/hotspot.h"
#include "bpf/runtime/python.h"
#include "bpf/runtime/v8.h"
#include "bpf/scratch.h"

/* Emits the frames that an interpreter keeps off the stack. It runs before the native walk. */
static __always_inline void runtime_walk_side(__u32 slot, __u32 kind)
{
	if (kind == RUNTIME_PYTHON)
		python_walk(slot);
}

/* After a miss, emits what will have changed by the time that userspace finishes the walk. */
static __always_inline void runtime_note_rest(__u32 slot)
{
	struct walk *walk = walk_of(slot);

	if (walk && walk->runtime.kind == RUNTIME_V8)
		v8_note_rest(slot);
}

/* Emits the current frame, which is in code that the runtime claims, and moves to its caller. */
static __always_inline int runtime_step(__u32 slot, __u32 kind)
{
	switch (kind) {
	case RUNTIME_PYTHON:
		return python_step(slot);
	case RUNTIME_HOTSPOT:
		return hotspot_step(slot);
	case RUNTIME_V8:
		return v8_step(slot);
	default:
		return WALK_BAD_FRAME;
	}
}
