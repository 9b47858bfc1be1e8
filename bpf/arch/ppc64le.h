/* SPDX-License-Identifier: (MIT OR GPL-2.0-only) */
/* 64-bit little-endian PowerPC, with the ELFv2 ABI. */
#pragma once

#include "bpf/arch/ahead.h"

#define REGISTER_SP 1
#define REGISTER_FP 31
#define REGISTER_LR 32
#define RED_ZONE 288
#define PERF_CONTEXT_REGISTERS 44
#define REGISTER_ARGUMENT 3 /* a system call's first */
#define PERF_CONTEXT_SP 1
#define KERNEL_CHAIN_REGISTER REGISTER_SP
/* PERF_CONTEXT_KERNEL: the kernel's chain goes on with the PC that an interrupt stopped. */
#define CHAIN_INTERRUPT ((__u64)-128)

/* Places in the kernel's saved registers, in words. */
#define SAVED_NIP 32
#define SAVED_MSR 33
#define SAVED_LINK 36

/* Where a function saves the link register, in its caller's frame. */
#define LINK_SLOT 16

#define PPC_MFLR_R0 0x7c0802a6
#define PPC_SC 0x44000002
#define PPC_RT_SIGRETURN 172

WALK_INLINE __u64 arch_code_address(__u64 address)
{
	return address;
}

#define arch_return_address(walk, address) (address)
#define arch_sp_is_guess(walk) 0
#define arch_is_fiber_start(walk, pc, fp) 0
#define arch_doubt_sp(walk, sp) ((void)0)

WALK_INLINE int is_store_of_r0(__u32 word)
{
	return (word & 0xffff0003) == 0xf8010000; /* std r0, n(r1) */
}

/* Whether the store of r0 at `pc` is the first since r0 was given the link register. */
WALK_INLINE int stores_link(struct walk *walk, __u64 pc, __u32 state)
{
	for (__u64 back = 4; back <= 128; back += 4) {
		__u32 word = ahead_word(walk, pc - back, state);

		if (word == PPC_MFLR_R0 || is_store_of_r0(word))
			return word == PPC_MFLR_R0;
	}
	return 0;
}

WALK_INLINE __u32 ahead_decode(struct walk *walk, __u64 pc, __u32 state, __s32 *jump)
{
	__u32 word = ahead_word(walk, pc, state), opcode = word >> 26, extended = word >> 1 & 1023;

	if (opcode == 18 || opcode == 16) { /* b and bc; bcl only fetches the PC */
		*jump = opcode == 18 ? ahead_distance(word, 2, 24) : ahead_distance(word, 2, 14);
		if (word & 3)
			return opcode == 18 ? AHEAD_CALL : AHEAD_END;
		return opcode == 18 ? 0 : AHEAD_BRANCH;
	}
	if (opcode == 19 &&
	    (extended == 16 || extended == 528)) { /* to the link register; to ctr */
		if (word & 1)
			return AHEAD_CALL;
		return extended == 16 ? AHEAD_LEAF : AHEAD_END;
	}
	/* stdu r1, n(r1); stdux r1, r1, rN */
	if ((word & 0xffff0003) == 0xf8210001 || (word & 0xffff07ff) == 0x7c21016a)
		return AHEAD_LEAF;
	/* addi r1; ld r1; mr r1 */
	if (word >> 21 == 0x1c1 || (word & 0xffe00003) == 0xe8200000 ||
	    (word & 0xfc1f07ff) == 0x7c010378)
		return AHEAD_FRAME;
	if ((word & 0xfc1fffff) == 0x7c0803a6) /* mtlr */
		return AHEAD_SAVED;
	if ((word & 0xfc1fffff) == PPC_MFLR_R0 ||
	    (is_store_of_r0(word) && stores_link(walk, pc, state)))
		return AHEAD_IN_LINK;
	/* No code; a trap that always fires; rfid, rfscv and hrfid; scv */
	if (!opcode || word == 0x7fe00008 || word == 0x0fe00000 ||
	    (opcode == 19 && (extended & 0x2bf) == 18) || (opcode == 17 && word & 1))
		return AHEAD_END;
	return 0;
}

/* The back chain leads to the caller's frame. */
WALK_INLINE int arch_step_frame_pointer(walk_handle handle, struct walk *walk)
{
	__u32 state = walk->frame.exact ? ahead_read(handle, walk->frame.pc, 0) : AHEAD_CALL;
	__u64 caller = walk->frame.sp, link = walk->frame.regs[REGISTER_LR];

	if (!(state & AHEAD_NO_FRAME)) {
		caller = walk_stack_word(walk, caller);
		if (caller <= walk->frame.sp)
			return walk->unreadable ? WALK_UNREADABLE : WALK_BAD_FRAME;
	}

	__u64 saved = walk_stack_word(walk, caller + LINK_SLOT);

	/* Where the code ahead leaves it open, the register and the slot must agree. */
	if (saved != link &&
	    (!(state & (AHEAD_FRAME | AHEAD_NO_FRAME)) || !(state & (AHEAD_SAVED | AHEAD_IN_LINK))))
		return WALK_BAD_FRAME;
	return walk_return(walk, state & AHEAD_IN_LINK ? link : saved, caller, 0);
}

/* A step by the back chain loses r31. The chain also gives the CFA of a frame that counts on it. */
WALK_INLINE int arch_mend_cfa(struct walk *walk, const struct unwind_rule *rule, __u64 *cfa)
{
	if (rule->cfa_register == REGISTER_FP && !walk->frame.fp)
		*cfa = walk_stack_word(walk, walk->frame.sp);
	return 0;
}

/*
 * After an interrupted PC, the kernel gives the link register and then the slot in the next frame
 * up, or zero if that is the same or is no code. This zeroes whichever is no caller.
 */
WALK_INLINE __u32 arch_mend_kernel_chain(walk_handle handle, __u64 *part, __u32 length, __u64 sp)
{
	struct walk *walk = walk_of(handle);

	if (!walk || length < 3 || !part[1] || !part[2] || part[1] == CHAIN_INTERRUPT ||
	    part[2] == CHAIN_INTERRUPT)
		return length;

	__u32 state = ahead_read(handle, part[0], AHEAD_KERNEL);

	if (!(state & AHEAD_IN_LINK))
		part[1] = 0;
	if (!(state & (AHEAD_SAVED | AHEAD_NO_FRAME)))
		part[2] = 0;
	/* An epilogue takes the frame down before it loads the link register. */
	if (sp && state & AHEAD_SAVED && state & AHEAD_NO_FRAME)
		ahead_fetch(walk, &part[1], sizeof(part[1]), sp + LINK_SLOT, AHEAD_KERNEL);
	return length;
}

/*
 * A ucontext_t lies above a dummy frame, until the trampoline pops that. It is known by the word
 * 224 bytes in, which points to the saved registers right after it.
 */
WALK_INLINE int arch_step_signal(struct walk *walk)
{
	__u64 at = walk->frame.sp + 128 + 232, *regs = walk->frame.regs;

	if (walk_stack_word(walk, at - 8) != at)
		at -= 128;
	if (walk_stack_word(walk, at - 8) != at)
		return walk->unreadable ? WALK_UNREADABLE : WALK_BAD_FRAME;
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
	__u32 previous = 0;

	if (bpf_probe_read_kernel(frame->regs, 32 * sizeof(__u64), saved) ||
	    bpf_probe_read_kernel(special, sizeof(special), saved + SAVED_NIP))
		return WALK_NO_USER_STACK;
	frame->pc = special[0];
	frame->regs[REGISTER_LR] = special[SAVED_LINK - SAVED_NIP];
	if (!(special[SAVED_MSR - SAVED_NIP] & MSR_64_BIT))
		return WALK_32_BIT;
	/* Inside rt_sigreturn, the PC is past the end of the trampoline. */
	if (frame->regs[0] == PPC_RT_SIGRETURN)
		bpf_probe_read_user(&previous, sizeof(previous), (const void *)(frame->pc - 4));
	if (previous == PPC_SC)
		frame->pc -= 4;
	return WALK_GOING;
}

static __always_inline __u64 arch_thread_pointer(struct task_struct *task)
{
	__u64 r13 = 0;

	bpf_probe_read_kernel(&r13, sizeof(r13), saved_registers(task) + 13);
	return r13;
}
#endif
