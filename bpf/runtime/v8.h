/* SPDX-License-Identifier: (MIT OR GPL-2.0-only) */
/*
 * Steps V8's frames: those of its builtins, which are in a file but have no unwind rules, and of
 * all generated code. They are linked by frame pointer, and a JavaScript frame holds its function.
 */
#pragma once

#include "bpf/runtime/v8_types.h"
#include "bpf/step.h"

WALK_UNUSED_HOOK(v8_walk)

#define V8_HAS_WALKER (REGISTER_LR != 32)

#if V8_HAS_WALKER
#if REGISTER_LR == -1
#include "bpf/runtime/v8_x86_64.h"
#else
#include "bpf/runtime/v8_aarch64.h"
#endif

/* How far below the frame pointer things are. Other kinds of frame have a type for a context. */
#define V8_SLOT_CONTEXT 8
#define V8_SLOT_FUNCTION 16
#define V8_SLOT_BYTECODE 32
#define V8_SLOT_OFFSET 40
#define V8_BYTECODE_LENGTH 8
#define V8_BYTECODE_HEADER 48U /* no version's is smaller, or twice that */
#define V8_NOTES_PER_LOOP 16U

#ifdef __bpf__
#define V8_TIMING 0
#define V8_LOOP _Pragma("clang loop unroll(disable)")
#else
#define V8_TIMING V8_LATE
#define V8_LOOP
#endif

struct __attribute__((may_alias)) v8_state {
	struct v8_frame frame;
	__u64 shared[8];
	__u32 leaf_is_builtin;
	/* The last ones seen, as most frames have the same. */
	__u32 script_id;
	__u64 script;
	__u32 shared_map, script_map; /* their low halves */
	__u64 chain;		      /* how far v8_note_rest() has come */
};

_Static_assert(sizeof(struct v8_state) <= sizeof(((struct walk *)0)->runtime_state), "it must fit");

#define V8_STATE(walk) ((struct v8_state *)(walk)->runtime_state)
#define V8_LAYOUT(walk) ((const struct v8_walker_layout *)(walk)->runtime.layout)

enum v8_finding {
	V8_FOUND_NOTHING,
	V8_FOUND_BUILTIN,
	V8_FOUND_FUNCTION,
};

/* An object that is being moved has its new address for a map, and keeps its other fields. */
WALK_INLINE __u32 v8_map_type(struct walk *walk, __u64 map)
{
	return (__u16)v8_word(walk, (map & 1 ? map : v8_word(walk, map)) - 1 + V8_MAP_TYPE);
}

/* Sets the state's script and its id; 0 if this is no script of JavaScript. */
WALK_FUNCTION int v8_find_script(walk_handle handle, __u64 script)
{
	struct walk *walk = walk_for(RUNTIME_V8, handle);

	if (!walk)
		return 0;

	struct v8_state *state = V8_STATE(walk);
	__u64 map = v8_word(walk, script - 1);

	if (!map)
		return 0;
	if ((__u32)map != state->script_map) {
		__u32 type = v8_map_type(walk, map);

		/* In V8 11, a debugger or a coverage tool puts its own object in between. */
		if (type == V8_LAYOUT(walk)->debug_info_type)
			script = v8_word(walk, script - 1 + V8_DEBUG_INFO_SCRIPT);
		else if (type == V8_LAYOUT(walk)->script_type)
			state->script_map = map;
		else
			return 0;
	}

	__u64 words[1 + (V8_SCRIPT_ID - V8_SCRIPT_KIND) / 8];

	/* The function that stands for an export of WebAssembly is only a way in. */
	if (walk_read(walk, words, sizeof(words), script - 1 + V8_SCRIPT_KIND) ||
	    V8_SMI(words[0]) == V8_SCRIPT_OF_WASM)
		return 0;
	state->script = script;
	state->script_id = V8_SMI(words[(V8_SCRIPT_ID - V8_SCRIPT_KIND) / 8]);
	return 1;
}

/* Starts the state's frame afresh, for a JSFunction. Returns an enum v8_finding. */
WALK_FUNCTION int v8_identify(walk_handle handle, __u64 function)
{
	struct walk *walk = walk_for(RUNTIME_V8, handle);

	if (!walk)
		return V8_FOUND_NOTHING;

	struct v8_state *state = V8_STATE(walk);
	const struct v8_walker_layout *layout = V8_LAYOUT(walk);
	__u64 shared =
		V8_IS_POINTER(function) ? v8_word(walk, function - 1 + layout->function_shared) : 0;

	state->frame = (struct v8_frame){.shared = shared};
	if (!V8_IS_POINTER(shared) ||
	    walk_read(walk, state->shared, (layout->shared_flags & 56) + 8, shared - 1))
		return V8_FOUND_NOTHING;
	if (!state->shared_map || (__u32)state->shared[0] != state->shared_map) {
		if (v8_map_type(walk, state->shared[0]) != layout->shared_type)
			return V8_FOUND_NOTHING;
		state->shared_map = state->shared[0];
	}

	__u64 script = state->shared[layout->shared_script / 8 % 8];

	if (script != state->script && !v8_find_script(handle, script))
		return V8_FOUND_BUILTIN;
	state->frame.identity =
		V8_IDENTITY(state->script_id, state->shared[layout->shared_flags / 8 % 8] >> 32);
	return V8_FOUND_FUNCTION;
}

/* Emits the state's frame; non-zero if there is no room. */
WALK_FUNCTION int v8_emit(walk_handle handle, __u64 address, __u32 kind, __u32 flags)
{
	struct walk *walk = walk_for(RUNTIME_V8, handle);

	if (!walk)
		return 1;

	struct v8_frame *frame = &V8_STATE(walk)->frame;
	int may_be_generated = !walk->bare || flags & V8_UNSURE;

	frame->kind = kind;
	frame->flags = flags | V8_TIMING;
	frame->slot = kind == V8_NOTE ? address : walk->frame.fp;
	frame->print =
		may_be_generated && kind != V8_NOTE ? v8_print(v8_word(walk, address - 7)) : 0;
	/* The reader keeps all of a function's code at once, so few addresses need be news. */
	if (kind == V8_FUNCTION)
		walk_notice(walk, frame->shared + (may_be_generated ? address >> 12 << 32 : 0));
	else if (kind == V8_UNTYPED) /* WebAssembly, whose functions are known by address alone */
		walk_notice(walk, address >> 8);
	return walk_emit_runtime(walk, address, walk->runtime_state, V8_FRAME_WORDS);
}

/* Notes the interpreter's place in the state's frame, if the frame looks like an interpreter's. */
WALK_FUNCTION int v8_find_offset(walk_handle handle)
{
	struct walk *walk = walk_for(RUNTIME_V8, handle);

	if (!walk || walk->frame.fp - walk->frame.sp < V8_SLOT_OFFSET)
		return 0;

	__u64 bytecode = walk_stack_word(walk, walk->frame.fp - V8_SLOT_BYTECODE);
	__u64 saved = walk_stack_word(walk, walk->frame.fp - V8_SLOT_OFFSET);
	__u64 offset = saved >> 32;

	if (!V8_IS_POINTER(bytecode) || (__u32)saved || offset >> 24)
		return 0;
	/*
	 * The slot is brought up to date only before a call. The registers are still the leaf's,
	 * and a callee may well leave one as it was and use the other.
	 */
	if (walk->frame.depth <= V8_STATE(walk)->leaf_is_builtin &&
	    walk->frame.regs[V8_REGISTER_BYTECODE] == bytecode &&
	    walk->frame.regs[V8_REGISTER_OFFSET] - V8_BYTECODE_HEADER <
		    (__u64)V8_SMI(v8_word(walk, bytecode - 1 + V8_BYTECODE_LENGTH)) +
			    V8_BYTECODE_HEADER)
		offset = walk->frame.regs[V8_REGISTER_OFFSET];
	V8_STATE(walk)->frame.bytecode = bytecode;
	V8_STATE(walk)->frame.offset = offset;
	return 1;
}

/* Emits the function that may be starting, and the one whose frame was at `fp` a moment ago. */
WALK_INLINE int v8_emit_guesses(walk_handle handle, struct walk *walk, __u64 fp)
{
	__u64 pc = walk->frame.pc;

	if (v8_identify(handle, walk->frame.regs[V8_REGISTER_FUNCTION]) == V8_FOUND_FUNCTION &&
	    v8_emit(handle, pc, V8_GUESS, V8_UNSURE))
		return 1;

	__u64 function = walk_stack_word(walk, fp - V8_SLOT_FUNCTION);

	walk->unreadable = 0; /* what lies below the stack pointer need not be there */
	return v8_identify(handle, function) == V8_FOUND_FUNCTION &&
	       v8_emit(handle, pc, V8_GUESS, V8_UNSURE);
}

/* Emits the frame at the frame pointer; non-zero if there is no room. */
WALK_INLINE int v8_emit_frame(walk_handle handle, struct walk *walk)
{
	__u64 context = walk_stack_word(walk, walk->frame.fp - V8_SLOT_CONTEXT);
	__u64 function = walk_stack_word(walk, walk->frame.fp - V8_SLOT_FUNCTION);
	int found = v8_identify(handle, V8_IS_POINTER(context) ? function : 0);
	int has_offset = V8_IS_POINTER(context) && v8_find_offset(handle);
	__u64 address = step_address(walk);

	if (!walk->bare && V8_IS_POINTER(context) && found != V8_FOUND_BUILTIN)
		return v8_emit(handle, address, found == V8_FOUND_FUNCTION ? V8_FUNCTION : V8_LOST,
			       0);
	if (!walk->bare)
		return v8_emit(handle, address,
			       context == V8_LAYOUT(walk)->regexp_frame * 2ULL ? V8_REGEXP
									       : V8_UNTYPED,
			       0);

	int is_lost = found == V8_FOUND_NOTHING && has_offset;

	if (!walk->frame.exact && (found == V8_FOUND_FUNCTION || is_lost))
		return v8_emit(handle, address, is_lost ? V8_LOST : V8_FUNCTION, 0);
	if (found != V8_FOUND_FUNCTION)
		return step_emit(walk) || (is_lost && v8_emit(handle, 0, V8_LOST, 0));
	/* Most builtins, and the interpreter's handlers, run on their caller's frame. */
	return step_emit(walk) || v8_emit(handle, v8_find_return(handle, walk, V8_PUSHED_WORDS),
					  V8_FUNCTION, V8_UNSURE);
}

/* Emits a leaf that may have no frame. As v8_emit_frame(), or -1 if the frame is still to come. */
WALK_INLINE int v8_emit_leaf(walk_handle handle, struct walk *walk, enum v8_leaf leaf)
{
	__u64 fp = walk->frame.fp;
	int is_unfinished = fp - walk->frame.sp < V8_SLOT_FUNCTION;

	if (is_unfinished || leaf == V8_LEAF_FRAMELESS)
		return walk->bare ? step_emit(walk)
				  : v8_emit_guesses(handle, walk,
						    is_unfinished ? fp : v8_left_frame(walk)) ||
					    v8_emit(handle, walk->frame.pc, V8_FRAMELESS, 0);

	__u64 caller = walk->bare || leaf == V8_LEAF_FRAMED ? 0 : v8_find_return(handle, walk, 1);

	if (caller && (v8_emit_guesses(handle, walk, v8_left_frame(walk)) ||
		       v8_emit(handle, caller, V8_RETURN, V8_UNSURE)))
		return 1;
	return -1;
}

WALK_FUNCTION int v8_step(walk_handle handle)
{
	struct walk *walk = walk_for(RUNTIME_V8, handle);

	if (!walk)
		return WALK_BAD_FRAME;

	int is_full = -1;
	enum v8_leaf leaf = V8_LEAF_FRAMED;

	if (!walk->frame.depth)
		V8_STATE(walk)->leaf_is_builtin = walk->bare != BARE_NO;
	if (walk->frame.exact) {
		__u64 caller = v8_builtin_caller(handle, walk);

		if (caller && step_emit(walk))
			return WALK_TOO_DEEP;
		if (caller)
			return walk_return(walk, caller + 1, walk->frame.sp + 8, walk->frame.fp);
		leaf = v8_examine_leaf(handle);
	}

	/* The file may have other code without rules, which need have no frame pointer. */
	if (walk->frame.fp - walk->frame.sp > FRAME_POINTER_REACH || walk->frame.fp % 8)
		is_full = step_emit(walk);
	/* Sparkplug's code has a builtin fill in its frame. */
	else if (walk->frame.exact || (!walk->bare && walk->frame.fp == walk->frame.sp))
		is_full = v8_emit_leaf(handle, walk, leaf);
	if (is_full < 0)
		is_full = v8_emit_frame(handle, walk);
	return is_full ? WALK_TOO_DEEP : v8_step_out(handle, walk, leaf);
}

/* Notes the function of the next frame in the chain, if it has one. 0 at the chain's end. */
WALK_FUNCTION int v8_note_frame(walk_handle handle)
{
	struct walk *walk = walk_for(RUNTIME_V8, handle);

	if (!walk)
		return 0;

	__u64 fp = V8_STATE(walk)->chain;

	if (V8_IS_POINTER(walk_stack_word(walk, fp - V8_SLOT_CONTEXT)) &&
	    v8_identify(handle, walk_stack_word(walk, fp - V8_SLOT_FUNCTION)) ==
		    V8_FOUND_FUNCTION &&
	    v8_emit(handle, fp, V8_NOTE, 0))
		return 0;
	V8_STATE(walk)->chain = walk_stack_word(walk, fp);
	return V8_STATE(walk)->chain - fp - 1 < FRAME_POINTER_REACH;
}

WALK_FUNCTION int v8_note_frames(walk_handle handle)
{
	V8_LOOP
	for (__u32 i = 0; i < V8_NOTES_PER_LOOP; i++)
		if (!v8_note_frame(handle))
			return 0;
	return 1;
}

/*
 * Closures are moved or freed within milliseconds, so by the time that userspace reaches a frame
 * its function may be gone. Node's own C++ keeps frame pointers, which lead past the missed code.
 */
WALK_FUNCTION int v8_note_rest(walk_handle handle)
{
	struct walk *walk = walk_for(RUNTIME_V8, handle);

	if (!walk)
		return 0;
	V8_STATE(walk)->chain = walk->frame.fp;
	V8_LOOP
	for (__u32 i = 0; i < V8_NOTES_PER_LOOP; i++)
		if (!v8_note_frames(handle))
			break;
	return 0;
}
#else
WALK_UNUSED_HOOK(v8_note_rest)

WALK_FUNCTION int v8_step(walk_handle handle)
{
	return step_frame_pointer(handle, 1);
}
#endif
