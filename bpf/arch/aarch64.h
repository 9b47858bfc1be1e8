/* SPDX-License-Identifier: (MIT OR GPL-2.0-only) */
/* arm64. */
#pragma once

#include "bpf/walk.h"

#define REGISTER_FP 29
#define REGISTER_LR 30
#define REGISTER_SP 31
#define RED_ZONE 0
#define PERF_CONTEXT_REGISTERS 34

/* A signed return address has its signature above the 48 bits that code is mapped in. */
WALK_INLINE __u64 arch_code_address(__u64 address)
{
	return address & ((1ULL << 48) - 1);
}

WALK_INLINE int arch_step_frame_pointer(struct walk *walk)
{
	__u64 fp = walk->frame.fp;

	if (!fp || fp % 8 || fp + 16 == walk->frame.sp)
		return WALK_BAD_FRAME;

	__u64 saved = walk_stack_word(walk, fp);

	return walk_return(walk, arch_code_address(walk_stack_word(walk, fp + 8)), fp + 16, saved);
}

/* The stack pointer is at a siginfo_t and a ucontext_t, whose registers start 184 bytes in. */
WALK_INLINE int arch_step_signal(struct walk *walk)
{
	__u64 at = walk->frame.sp + 128 + 184, *regs = walk->frame.regs;

	for (__u32 i = 0; i < 32; i++)
		regs[i] = walk_stack_word(walk, at + i * 8ULL);
	return walk_return(walk, walk_stack_word(walk, at + 32 * 8ULL), regs[REGISTER_SP],
			   regs[REGISTER_FP]);
}

#ifdef __bpf__
#include "bpf/kernel.h"

struct pt_regs___arm64 {
	__u64 pc;
} __attribute__((preserve_access_index));

struct thread_struct___arm64 {
	struct {
		unsigned long tp_value;
	} uw;
} __attribute__((preserve_access_index));

struct task_struct___arm64 {
	struct thread_struct___arm64 thread;
} __attribute__((preserve_access_index));

#define PSTATE_AARCH32 0x10

static __always_inline int arch_user_frame(struct task_struct *task, struct frame *frame)
{
	const __u64 *saved = task_user_registers(task, bpf_core_type_size(struct pt_regs___arm64));
	__u64 pc_and_state[2];

	if (bpf_probe_read_kernel(frame->regs, 32 * sizeof(__u64), saved) ||
	    bpf_probe_read_kernel(pc_and_state, sizeof(pc_and_state), saved + 32))
		return WALK_NO_USER_STACK;
	frame->pc = pc_and_state[0];
	return pc_and_state[1] & PSTATE_AARCH32 ? WALK_32_BIT : WALK_GOING;
}

static __always_inline __u64 arch_thread_pointer(struct task_struct *task)
{
	return BPF_CORE_READ((struct task_struct___arm64 *)task, thread.uw.tp_value);
}
#endif
