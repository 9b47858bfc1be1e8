/* SPDX-License-Identifier: (MIT OR GPL-2.0-only) */
/* x86-64. */
#pragma once

#include "bpf/walk.h"

#define REGISTER_FP 6
#define REGISTER_SP 7
#define REGISTER_LR (-1)
#define RED_ZONE 128
#define PERF_CONTEXT_REGISTERS 21
#define REGISTER_ARGUMENT 5 /* a system call's first */
#define PERF_CONTEXT_SP 19
#define KERNEL_CHAIN_REGISTER 0 /* unused */

WALK_INLINE __u64 arch_code_address(__u64 address)
{
	return address;
}

#define arch_return_address(walk, address) (address)
#define arch_sp_is_guess(walk) 0
#define arch_is_fiber_start(walk, pc, fp) 0
#define arch_doubt_sp(walk, sp) ((void)0)
#define arch_mend_cfa(walk, rule, cfa) 0

WALK_INLINE int arch_step_frame_pointer(walk_handle handle __attribute__((unused)),
					struct walk *walk)
{
	__u64 sp = walk->frame.sp, fp = walk->frame.fp;
	__u32 code = 0;

	/* At either end of a function, rbp is still, or again, the caller's. */
	if (walk->frame.exact && !walk_read(walk, &code, sizeof(code), walk->frame.pc)) {
		__u32 first = code & 0xff, three = code & 0xffffff;

		if (first == 0x55 || first == 0xc3 || first == 0xc2) /* push %rbp; ret; ret $n */
			return walk_return(walk, walk_stack_word(walk, sp), sp + 8, fp);
		if (three == 0xe58948 || three == 0xec8b48) /* mov %rsp,%rbp */
			return walk_return(walk, walk_stack_word(walk, sp + 8), sp + 16, fp);
	}
	if (!fp || fp % 8 || fp + 16 == sp)
		return WALK_BAD_FRAME;

	__u64 saved = walk_stack_word(walk, fp);

	return walk_return(walk, walk_stack_word(walk, fp + 8), fp + 16, saved);
}

/* The stack pointer is at a ucontext_t, whose registers start 40 bytes in. */
WALK_INLINE int arch_step_signal(struct walk *walk)
{
	__u64 at = walk->frame.sp + 40, *regs = walk->frame.regs;

#define SAVED(index) walk_stack_word(walk, at + (index)*8ULL)
	for (__u32 i = 0; i < 8; i++)
		regs[8 + i] = SAVED(i);
	regs[5] = SAVED(8), regs[4] = SAVED(9), regs[6] = SAVED(10), regs[3] = SAVED(11);
	regs[1] = SAVED(12), regs[0] = SAVED(13), regs[2] = SAVED(14), regs[7] = SAVED(15);
	return walk_return(walk, SAVED(16), regs[REGISTER_SP], regs[REGISTER_FP]);
#undef SAVED
}

#ifdef __bpf__
#include "bpf/kernel.h"

struct user_registers {
	__u64 r15, r14, r13, r12, bp, bx, r11, r10, r9, r8, ax, cx, dx, si, di, orig_ax;
	__u64 ip, cs, flags, sp, ss;
};

struct thread_struct___x86 {
	unsigned long fsbase;
} __attribute__((preserve_access_index));

struct task_struct___x86 {
	struct thread_struct___x86 thread;
} __attribute__((preserve_access_index));

#define USER32_CS 0x23

static __always_inline int arch_user_frame(struct task_struct *task, struct frame *frame)
{
	struct user_registers r;
	__u64 *regs = frame->regs;

	if (bpf_probe_read_kernel(&r, sizeof(r), task_user_registers(task, sizeof(r))))
		return WALK_NO_USER_STACK;
	regs[0] = r.ax, regs[1] = r.dx, regs[2] = r.cx, regs[3] = r.bx;
	regs[4] = r.si, regs[5] = r.di, regs[6] = r.bp, regs[7] = r.sp;
	regs[8] = r.r8, regs[9] = r.r9, regs[10] = r.r10, regs[11] = r.r11;
	regs[12] = r.r12, regs[13] = r.r13, regs[14] = r.r14, regs[15] = r.r15;
	frame->pc = r.ip;
	return (__u16)r.cs == USER32_CS ? WALK_32_BIT : WALK_GOING;
}

static __always_inline __u64 arch_thread_pointer(struct task_struct *task)
{
	return BPF_CORE_READ((struct task_struct___x86 *)task, thread.fsbase);
}
#endif
