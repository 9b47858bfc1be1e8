/* SPDX-License-Identifier: (MIT OR GPL-2.0-only) */
/* 64-bit little-endian PowerPC, with the ELFv2 ABI. */
#pragma once

#include "bpf/walk.h"

#define REGISTER_SP 1
#define REGISTER_FP 31
#define REGISTER_LR 32
#define RED_ZONE 288
#define PERF_CONTEXT_REGISTERS 44

/* Places in the kernel's saved registers, in words. */
#define SAVED_NIP 32
#define SAVED_MSR 33
#define SAVED_LINK 36

WALK_INLINE __u64 arch_code_address(__u64 address)
{
	return address;
}

/* The back chain leads to the caller's frame, in which the callee saves the link register. */
WALK_INLINE int arch_step_frame_pointer(struct walk *walk)
{
	__u64 caller = walk_stack_word(walk, walk->frame.sp);

	if (caller <= walk->frame.sp)
		return walk->unreadable ? WALK_UNREADABLE : WALK_BAD_FRAME;
	return walk_return(walk, walk_stack_word(walk, caller + 16), caller, 0);
}

/* Above a dummy frame lies a ucontext_t, which points to the saved registers 224 bytes in. */
WALK_INLINE int arch_step_signal(struct walk *walk)
{
	__u64 at = walk_stack_word(walk, walk->frame.sp + 128 + 224), *regs = walk->frame.regs;

	for (__u32 i = 0; i < 32; i++)
		regs[i] = walk_stack_word(walk, at + i * 8ULL);
	regs[REGISTER_LR] = walk_stack_word(walk, at + SAVED_LINK * 8ULL);
	return walk_return(walk, walk_stack_word(walk, at + SAVED_NIP * 8ULL), regs[REGISTER_SP],
			   regs[REGISTER_FP]);
}

#ifdef __bpf__
#include "bpf/kernel.h"

struct thread_struct___ppc {
	struct pt_regs *regs;
} __attribute__((preserve_access_index));

struct task_struct___ppc {
	struct thread_struct___ppc thread;
} __attribute__((preserve_access_index));

#define MSR_64_BIT (1ULL << 63)

static __always_inline const __u64 *saved_registers(struct task_struct *task)
{
	return (const __u64 *)BPF_CORE_READ((struct task_struct___ppc *)task, thread.regs);
}

static __always_inline int arch_user_frame(struct task_struct *task, struct frame *frame)
{
	const __u64 *saved = saved_registers(task);
	__u64 special[SAVED_LINK + 1 - SAVED_NIP];

	if (bpf_probe_read_kernel(frame->regs, 32 * sizeof(__u64), saved) ||
	    bpf_probe_read_kernel(special, sizeof(special), saved + SAVED_NIP))
		return WALK_NO_USER_STACK;
	frame->pc = special[0];
	frame->regs[REGISTER_LR] = special[SAVED_LINK - SAVED_NIP];
	return special[SAVED_MSR - SAVED_NIP] & MSR_64_BIT ? WALK_GOING : WALK_32_BIT;
}

static __always_inline __u64 arch_thread_pointer(struct task_struct *task)
{
	__u64 r13 = 0;

	bpf_probe_read_kernel(&r13, sizeof(r13), saved_registers(task) + 13);
	return r13;
}
#endif
