/* The size of a frame of .NET's on x86-64, from the instructions ahead of it. */
#pragma once

#include "bpf/walk.h"
#include "runtime/memory.h"

/*
 * The bytes from the stack pointer at `pc` to the caller's; 0 if the frame pointer gives that.
 * `otherwise` is the result for code from which no way leads to a return.
 */
guint32 dotnet_frame_size(const Memory *memory, guint64 pc, gboolean is_after_call,
			  guint32 otherwise);
/* Likewise at a call, but 0 unless the frame leaves the frame pointer alone. */
guint32 dotnet_plain_frame_size(const Memory *memory, guint64 return_address);

/* The walker's step, which in userspace also takes the frames that it leaves in the kernel. */
int dotnet_step_any(struct walk *walk);
