/* SPDX-License-Identifier: (MIT OR GPL-2.0-only) */
/* arm64. */
#pragma once

#include "bpf/arch/ahead.h"

#define REGISTER_FP 29
#define REGISTER_LR 30
#define REGISTER_SP 31
#define RED_ZONE 0
#define PERF_CONTEXT_REGISTERS 34
#define REGISTER_ARGUMENT 0 /* a system call's first */
#define PERF_CONTEXT_SP 31
#define KERNEL_CHAIN_REGISTER REGISTER_LR

/* No register has this number. It holds the bits above the address space, where that is small. */
#define REGISTER_HIGH_BITS 32

/* Of struct rt_sigframe, unless very long vector registers add to it. */
#define SIGNAL_FRAME_SIZE 4688

#define ARM64_SVC 0xd4000001
#define ARM64_RT_SIGRETURN 139

/* A signed return address has its signature above the 48 bits that code is mapped in. */
WALK_INLINE __u64 arch_code_address(__u64 address)
{
	return address & ((1ULL << 48) - 1);
}

WALK_INLINE __u64 arch_return_address(const struct walk *walk, __u64 address)
{
	return arch_code_address(address) & ~walk->frame.regs[REGISTER_HIGH_BITS];
}

/* bl; blr and its signed kinds */
WALK_INLINE int arm64_is_call(__u32 word)
{
	return word >> 26 == 0x25 || (word & 0xfeff0000) == 0xd63f0000;
}

/* paciasp; stp x29, x30, [sp, #-n]!; sub sp, sp, #n */
WALK_INLINE int arm64_starts_prologue(__u32 word)
{
	return word == 0xd503233f || (word & 0xffc07fff) == 0xa9807bfd ||
	       (word & 0xff8003ff) == 0xd10003ff;
}

/* b.cond, cbz and cbnz; tbz and tbnz */
WALK_INLINE int arm64_is_branch(__u32 word)
{
	return word >> 24 == 0x54 || (word & 0x7c000000) == 0x34000000;
}

WALK_INLINE __s32 arm64_branch_distance(__u32 word)
{
	return word & 1 << 25 ? ahead_distance(word, 5, 14) : ahead_distance(word, 5, 19);
}

WALK_INLINE __u32 ahead_decode(struct walk *walk, __u64 pc, __u32 state, __s32 *jump)
{
	__u32 word = ahead_word(walk, pc, state);

	/* ret; retaa and retab; add x29, sp, #n */
	if (word == 0xd65f03c0 || (word & 0xfffffbff) == 0xd65f0bff ||
	    (word & 0xffc003ff) == 0x910003fd)
		return AHEAD_LEAF;
	/* A tail call through the PLT: add x16, x16, #n; br x17 */
	if (word == 0xd61f0220 && (ahead_word(walk, pc - 4, state) & 0xffc003ff) == 0x91000210)
		return AHEAD_LEAF;
	if (arm64_is_call(word) || (word & 0xfe407c1f) == 0xa840781d) /* ldp x29, x30 */
		return AHEAD_CALL;
	/* ldr x29, [sp], #n: OpenSSL's assembly restores no more of a record that it has made. */
	if ((word & 0xffe00fff) == 0xf84007fd)
		return AHEAD_CALL;
	if (word >> 26 == 5) {
		*jump = ahead_distance(word, 0, 26);
		return 0;
	}
	if (arm64_is_branch(word)) {
		*jump = arm64_branch_distance(word);
		return AHEAD_BRANCH;
	}
	/* No code; br and eret; brk; whatever else may write x30 */
	if (word >> 16 == 0 || word >> 25 == 0x6b || word >> 21 == 0x6a1 ||
	    (word & 31) == REGISTER_LR || (word & 0xfe407c00) == 0xa8407800)
		return AHEAD_END;
	return 0;
}

/*
 * A frame record may lie anywhere in its frame, so it does not give the caller's stack pointer. The
 * mark that says so is kept among the registers, which mean nothing in a caller.
 */
WALK_INLINE int arch_sp_is_guess(const struct walk *walk)
{
	return !walk->frame.exact && walk->frame.regs[REGISTER_SP] == ~walk->frame.sp;
}

WALK_INLINE void arch_doubt_sp(struct walk *walk, __u64 sp)
{
	walk->frame.regs[REGISTER_SP] = ~sp;
}

/* Moves to the caller, which is in the link register or else in the frame record. */
WALK_INLINE int arm64_step(struct walk *walk, int is_in_link)
{
	__u64 pc = walk->frame.regs[REGISTER_LR], sp = walk->frame.sp, fp = walk->frame.fp;

	if (!is_in_link) {
		if (!fp || fp % 8 || fp + 16 == sp)
			return WALK_BAD_FRAME;
		sp = fp + 16;
		pc = walk_stack_word(walk, fp + 8);
		fp = walk_stack_word(walk, fp);
		/* With the code gone, nothing says whether the register holds a nearer caller. */
		if (walk->frame.exact && pc != walk->frame.regs[REGISTER_LR] &&
		    !ahead_word(walk, walk->frame.pc, 0))
			return WALK_BAD_FRAME;
	}
	arch_doubt_sp(walk, sp);
	return walk_return(walk, arch_return_address(walk, pc), sp, fp);
}

WALK_INLINE int arch_step_frame_pointer(walk_handle handle, struct walk *walk)
{
	return arm64_step(walk, walk->frame.exact &&
					ahead_read(handle, walk->frame.pc, 0) & AHEAD_IN_LINK);
}

/* A switch may start a fiber by returning to its first function, which then seems its own caller.
 */
WALK_INLINE int arch_is_fiber_start(struct walk *walk, __u64 pc, __u64 fp)
{
	return !fp && arm64_starts_prologue(ahead_word(walk, pc, 0)) &&
	       !arm64_is_call(ahead_word(walk, pc - 4, 0));
}

/* Puts right a CFA that rests on a guess, by the frame's own record. 0 on success. */
WALK_INLINE int arch_mend_cfa(struct walk *walk, const struct unwind_rule *rule, __u64 *cfa)
{
	if (rule->cfa_register != REGISTER_SP || !arch_sp_is_guess(walk))
		return 0;
	*cfa = walk->frame.fp - rule->fp_operand;
	return rule->fp_place != PLACE_CFA || rule->ra_place != PLACE_CFA ||
	       rule->ra_operand != rule->fp_operand + 8;
}

/* The kernel follows frame records, so it misses the caller of a function that has none yet. */
WALK_INLINE __u32 arch_mend_kernel_chain(walk_handle handle, __u64 *chain, __u32 length, __u64 link)
{
	/* Bit 55, which no signature touches, is set in the kernel's addresses. */
	if (!length || length >= MAX_KERNEL_FRAMES || !(link >> 55 & 1) ||
	    !(ahead_read(handle, chain[0], AHEAD_KERNEL) & AHEAD_IN_LINK))
		return length;
	link |= ~arch_code_address(~0ULL);
	for (__u32 i = 1; i < MAX_KERNEL_FRAMES && i <= length; i++) {
		__u64 next = chain[i];

		chain[i] = link;
		link = next;
	}
	return length + 1;
}

/* The frame record that the kernel gives a handler has the interrupted x29 and x30. */
WALK_INLINE int holds_interrupted(struct walk *walk, __u64 at)
{
	return walk_stack_word(walk, at + REGISTER_FP * 8ULL) ==
		       walk_stack_word(walk, walk->frame.fp) &&
	       walk_stack_word(walk, at + REGISTER_LR * 8ULL) ==
		       walk_stack_word(walk, walk->frame.fp + 8);
}

/* The stack pointer is at a siginfo_t and a ucontext_t, whose registers start 184 bytes in. */
WALK_INLINE int arch_step_signal(struct walk *walk)
{
	__u64 at = walk->frame.sp + 128 + 184, *regs = walk->frame.regs;

	if (arch_sp_is_guess(walk) && !holds_interrupted(walk, at)) {
		at = walk->frame.fp - SIGNAL_FRAME_SIZE + 128 + 184;
		if (!holds_interrupted(walk, at))
			return WALK_BAD_FRAME;
	}
	for (__u32 i = 0; i < 32; i++)
		regs[i] = walk_stack_word(walk, at + i * 8ULL);
	return walk_return(walk, walk_stack_word(walk, at + 32 * 8ULL), regs[REGISTER_SP],
			   regs[REGISTER_FP]);
}

#ifdef __bpf__
#include "bpf/kernel.h"

struct pt_regs___arm64 {
	__s32 syscallno;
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
	const struct pt_regs___arm64 *all =
		task_user_registers(task, bpf_core_type_size(struct pt_regs___arm64));
	const __u64 *saved = (const __u64 *)all;
	__u64 pc_and_state[2], top = BPF_CORE_READ(task, mm, start_stack);
	__u32 previous = 0;

	if (bpf_probe_read_kernel(frame->regs, 32 * sizeof(__u64), saved) ||
	    bpf_probe_read_kernel(pc_and_state, sizeof(pc_and_state), saved + 32))
		return WALK_NO_USER_STACK;
	/* The first stack is in the upper half of an address space of 36 bits or more. */
	top = (top | top >> 1 | top >> 2 | top >> 3) | ((1ULL << 36) - 1);
	frame->regs[REGISTER_HIGH_BITS] = ~(top | top >> 4 | top >> 8);
	frame->pc = pc_and_state[0];
	if (pc_and_state[1] & PSTATE_AARCH32)
		return WALK_32_BIT;
	/* Inside rt_sigreturn, the PC is past the end of the trampoline. */
	if (BPF_CORE_READ(all, syscallno) == ARM64_RT_SIGRETURN)
		bpf_probe_read_user(&previous, sizeof(previous), (const void *)(frame->pc - 4));
	if (previous == ARM64_SVC)
		frame->pc -= 4;
	return WALK_GOING;
}

static __always_inline __u64 arch_thread_pointer(struct task_struct *task)
{
	return BPF_CORE_READ((struct task_struct___arm64 *)task, thread.uw.tp_value);
}
#endif
