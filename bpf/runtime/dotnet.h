/* SPDX-License-Identifier: (MIT OR GPL-2.0-only) */
/*
 * Steps .NET's methods and stubs by the frame pointer, which they never use for anything else.
 *
 * On x86-64 a small method, a stub, a prologue or an epilogue has no frame pointer of its own, so
 * that step passes over its caller. Only tables that may not be in memory say which frames those
 * are. So a frame comes with the words in it that could be a return address, and userspace picks.
 */
#pragma once

#include "bpf/step.h"

#define DOTNET_CALLBACKS 16
#define DOTNET_CALLBACK_REACH 256

struct dotnet_layout {
	__u64 can_wait; /* for the next tick, to read the names of new frames */
	/* Places in such small methods that native code has called. Userspace steps those. */
	__u64 callbacks[DOTNET_CALLBACKS];
	/* Calls that it has stepped by their frames' sizes, which stand above their addresses. */
	__u64 sized[DOTNET_CALLBACKS];
};

#define DOTNET_LAYOUT(walk) ((const struct dotnet_layout *)(walk)->runtime.layout)
#define DOTNET_IS_DOUBTFUL(walk) ((walk)->runtime_state[0])

/*
 * A frame is two words: its address, with DOTNET_EXACT; and the frame pointer less the stack
 * pointer. Each word after it is a value from the stack, below its distance from the stack pointer;
 * or DOTNET_STEPPED, if the walk went by the frame's size and has passed over nothing. On arm64,
 * the one such word is a link register that the walk did not use.
 */
#define DOTNET_ADDRESS_BITS 48
#define DOTNET_ADDRESS(word) ((word) & ((1ULL << DOTNET_ADDRESS_BITS) - 1))
#define DOTNET_EXACT (1ULL << DOTNET_ADDRESS_BITS)
#define DOTNET_DISTANCE(word) ((WORD_VALUE(word) >> DOTNET_ADDRESS_BITS) * 8)
#define DOTNET_MAX_DISTANCE 2048
#define DOTNET_STEPPED 0

/* The runtime keeps most of its code together, and its objects far from that. */
#define DOTNET_CODE_REACH (1ULL << 32)
#define DOTNET_SMALL_FRAME 48
#define DOTNET_SMALL_LEAF 256

WALK_UNUSED_HOOK(dotnet_walk)
WALK_UNUSED_HOOK(dotnet_note_rest)

WALK_INLINE int dotnet_is_near(__u64 one, __u64 other, __u64 reach)
{
	return one - other + reach < 2 * reach;
}

WALK_FUNCTION int dotnet_is_callback(walk_handle handle, __u64 address)
{
	const struct walk *walk = walk_for(RUNTIME_DOTNET, handle);

	for (__u32 i = 0; walk && i < DOTNET_CALLBACKS && DOTNET_LAYOUT(walk)->callbacks[i]; i++)
		if (dotnet_is_near(address, DOTNET_LAYOUT(walk)->callbacks[i],
				   DOTNET_CALLBACK_REACH))
			return 1;
	return 0;
}

/* The size of the frame that makes the call at `address`, or 0 if it is not known. */
WALK_FUNCTION __u32 dotnet_known_size(walk_handle handle, __u64 address)
{
	const struct walk *walk = walk_for(RUNTIME_DOTNET, handle);

	for (__u32 i = 0; walk && i < DOTNET_CALLBACKS && DOTNET_LAYOUT(walk)->sized[i]; i++)
		if (DOTNET_ADDRESS(DOTNET_LAYOUT(walk)->sized[i]) == address)
			return DOTNET_LAYOUT(walk)->sized[i] >> DOTNET_ADDRESS_BITS;
	return 0;
}

WALK_INLINE int dotnet_step_sized(struct walk *walk, __u32 size)
{
	__u64 sp = walk->frame.sp + size;

	if (walk_emit_runtime(walk, DOTNET_STEPPED, (void *)0, 0))
		return WALK_TOO_DEEP;
	return walk_return(walk, walk_stack_word(walk, sp - 8), sp, walk->frame.fp);
}

/* WALK_WHOLE at the end of the frame. */
WALK_FUNCTION int dotnet_note_word(walk_handle handle, __u64 distance)
{
	struct walk *walk = walk_for(RUNTIME_DOTNET, handle);

	if (!walk || distance >= walk->frame.fp - walk->frame.sp)
		return WALK_WHOLE;

	__u64 word = walk_stack_word(walk, walk->frame.sp + distance);

	walk->unreadable = 0;
	if (word < DOTNET_CODE_REACH || word != DOTNET_ADDRESS(word))
		return WALK_GOING;
	/* Most aligned values point to data, but a small frame's caller may be anywhere. */
	if (word % 8 == 0 &&
	    distance >= (walk->frame.exact ? DOTNET_SMALL_LEAF : DOTNET_SMALL_FRAME) &&
	    (!dotnet_is_near(word, walk->frame.pc, DOTNET_CODE_REACH) ||
	     dotnet_is_near(word, walk->frame.sp, DOTNET_MAX_DISTANCE)))
		return WALK_GOING;
	DOTNET_IS_DOUBTFUL(walk) |= dotnet_is_callback(handle, word);
	return walk_emit_runtime(walk, distance / 8 << DOTNET_ADDRESS_BITS | word, (void *)0, 0)
		       ? WALK_TOO_DEEP
		       : WALK_GOING;
}

WALK_INLINE int dotnet_has_frame_pointer(const struct walk *walk)
{
	return walk->frame.fp % 8 == 0 && walk->frame.fp - walk->frame.sp < FRAME_POINTER_REACH;
}

WALK_INLINE int dotnet_follow_frame_pointer(struct walk *walk)
{
	__u64 fp = walk->frame.fp, saved = walk_stack_word(walk, fp);

	walk->frame.is_guessed = 1;
	return walk_return(walk, walk_stack_word(walk, fp + 8), fp + 16, saved);
}

/* A stub ends in a jump, which does not show that the link register has its caller. */
WALK_INLINE int dotnet_step_linked(walk_handle handle, struct walk *walk)
{
	__u64 fp = walk->frame.fp, link = 0;
	int is_known = !step_register(walk, REGISTER_LR, &link);
	int stop = step_frame_pointer(handle, 1);

	if (is_known && stop == WALK_GOING && walk->frame.fp != fp &&
	    walk_emit_runtime(walk, DOTNET_ADDRESS(arch_return_address(walk, link)), (void *)0, 0))
		return WALK_TOO_DEEP;
	return stop;
}

/* After WALK_NO_RULES the frame has been emitted, and userspace reads its code to find its size. */
WALK_FUNCTION int dotnet_step(walk_handle handle)
{
	struct walk *walk = walk_for(RUNTIME_DOTNET, handle);

	if (!walk)
		return WALK_BAD_FRAME;

	__u64 address = DOTNET_ADDRESS(step_address(walk)), span = walk->frame.fp - walk->frame.sp;
	int stop = WALK_GOING;

	if (!DOTNET_LAYOUT(walk)->can_wait)
		walk_notice(walk, address);
	if (walk_emit_runtime(walk, address | (walk->frame.exact & 1) * DOTNET_EXACT, &span, 1))
		return WALK_TOO_DEEP;
	if (REGISTER_LR >= 0)
		return dotnet_step_linked(handle, walk);

	__u32 size = walk->frame.exact ? 0 : dotnet_known_size(handle, address);

	if (size)
		return dotnet_step_sized(walk, size);
	DOTNET_IS_DOUBTFUL(walk) = dotnet_is_callback(handle, address);
	/*
	 * The stack is aligned at each call, so only every other word can be a return address. The
	 * exception is a call of the write barrier, which has no frame and calls nothing.
	 */
	if (walk->frame.exact && !(walk->frame.sp & 8))
		stop = dotnet_note_word(handle, 0);
#ifdef __bpf__
#pragma clang loop unroll(disable)
#endif
	for (__u64 i = 0; i < DOTNET_MAX_DISTANCE / 16 && stop == WALK_GOING; i++)
		stop = dotnet_note_word(handle, (~walk->frame.sp & 8) + 16 * i);
	if (stop == WALK_TOO_DEEP)
		return stop;
	return DOTNET_IS_DOUBTFUL(walk) || !dotnet_has_frame_pointer(walk)
		       ? WALK_NO_RULES
		       : dotnet_follow_frame_pointer(walk);
}
