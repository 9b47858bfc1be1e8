/* SPDX-License-Identifier: (MIT OR GPL-2.0-only) */
/* Walks the control frames of the fiber that the sampled thread is running. */
#pragma once

#include "bpf/runtime/ruby_objects.h"
#include "bpf/script.h"

#define RUBY_CONTEXT_THREAD 48
#define RUBY_THREAD_RACTOR 24
#define RUBY_THREAD_VM 32
#define RUBY_ISEQ_BODY 16
#define RUBY_IS_COLLECTING (1 << 5)
#define RUBY_MAX_NESTING 24 /* of blocks */

/* An environment's flags. */
#define RUBY_FRAME_TYPE(flags) ((flags)&0x7fff0001)
#define RUBY_FRAME_TOP 0x44440001
#define RUBY_FRAME_C_METHOD 0x55550001
#define RUBY_FRAME_C_BLOCK 0x66660001
#define RUBY_FRAME_DUMMY 0x79990001
#define RUBY_FLAG_LOCAL 0x02
#define RUBY_FLAG_FINISH 0x20
#define RUBY_FLAG_BMETHOD 0x40

/* What lies just below a frame's `ep`, and at it. */
struct ruby_environment {
	__u64 entry, outer, flags;
};

struct ruby_copies {
	struct {
		__u64 stack, stack_words, frame;
	} context;
	struct {
		__u64 pc, sp, iseq, self, ep;
	} control;
	struct ruby_environment environment;
	struct ruby_body body;
	struct ruby_method method;
};

struct ruby_state {
	__u64 next, end;	 /* control frames are an array, the innermost first */
	struct ruby_frame frame; /* the last, which recursion repeats */
	__u64 path, path_hash;
};

_Static_assert(sizeof(struct ruby_copies) <= SCRIPT_COPIES_SIZE, "they fit");
_Static_assert(sizeof(struct ruby_state) <= sizeof(((struct walk *)0)->runtime_state),
	       "it lies in the walk");

#define RUBY_STATE(walk) ((struct ruby_state *)(walk)->runtime_state)
#define RUBY_COPIES(walk) ((struct ruby_copies *)script_copies(walk))

WALK_INLINE __u64 ruby_hash_string(__u32 slot, struct walk *walk, __u64 string)
{
	struct ruby_text text = ruby_text(RUBY_LAYOUT(walk), walk, string);

	return script_hash_text(slot, text.address, text.size);
}

/* Makes `address` the body in hand, and works out its identity. Non-zero if it cannot be read. */
WALK_FUNCTION int ruby_identify(__u32 slot, __u64 address)
{
	struct walk *walk = walk_for(RUNTIME_RUBY, slot);

	if (!walk)
		return 1;

	struct ruby_state *state = RUBY_STATE(walk);
	struct ruby_body *body = &RUBY_COPIES(walk)->body;

	if (walk_read(walk, body, sizeof(*body), address))
		return 1;
	if (body->path != state->path)
		state->path_hash = ruby_hash_string(
			slot, walk, ruby_path_string(RUBY_LAYOUT(walk), walk, body->path));
	state->path = body->path;
	state->frame.body = address;
	state->frame.body_identity = ruby_body_identity(
		body, ruby_hash_string(slot, walk, body->label), state->path_hash);
	return 0;
}

/* Looks for a method entry in the environment in hand, and else moves to the one around it. */
WALK_FUNCTION int ruby_try_environment(__u32 slot)
{
	struct walk *walk = walk_for(RUNTIME_RUBY, slot);

	if (!walk)
		return WALK_BAD_FRAME;

	struct ruby_environment *environment = &RUBY_COPIES(walk)->environment;
	struct ruby_method *method = &RUBY_COPIES(walk)->method;
	struct ruby_frame *frame = &RUBY_STATE(walk)->frame;

	if (environment->entry) {
		frame->entry = environment->entry;
		frame->entry_identity = ruby_read_method(walk, frame->entry, method);
		/* $~ and $_ take the entry's place, and keep it in their second word. */
		if (RUBY_INTERNAL_TYPE(method->entry.flags) == RUBY_SPECIAL_VARIABLES) {
			environment->entry = method->entry.class;
			return WALK_GOING;
		}
		if (frame->entry_identity)
			return WALK_WHOLE;
	}
	if (environment->flags & RUBY_FLAG_LOCAL ||
	    walk_read(walk, environment, sizeof(*environment), (environment->outer & ~3ULL) - 16))
		return WALK_WHOLE;
	return WALK_GOING;
}

WALK_FUNCTION int ruby_find_method(__u32 slot)
{
	struct walk *walk = walk_for(RUNTIME_RUBY, slot);

	if (!walk)
		return 0;

	struct ruby_frame *frame = &RUBY_STATE(walk)->frame;

	frame->entry_identity = 0;
#pragma clang loop unroll(disable)
	for (__u32 i = 0; i < RUBY_MAX_NESTING; i++)
		if (ruby_try_environment(slot) != WALK_GOING)
			break;
	if (!frame->entry_identity)
		frame->entry = 0;
	return 0;
}

/* Returns the size of the copy: 0 if there is no room for all of it. */
WALK_INLINE __u64 ruby_copy_string(struct walk *walk, char *to, __u64 room, __u64 string)
{
	struct ruby_text text = ruby_text(RUBY_LAYOUT(walk), walk, string);
	__u64 size = text.size;

	PIN(size);
	return size > room || walk_read(walk, to, size, text.address) ? 0 : size;
}

WALK_FUNCTION __u64 ruby_method_name(__u32 slot)
{
	struct walk *walk = walk_for(RUNTIME_RUBY, slot);

	return walk ? ruby_id_string(RUBY_LAYOUT(walk), walk, walk->runtime.bias,
				     RUBY_COPIES(walk)->method.definition.id)
		    : 0;
}

/* If the frame in hand is new, sends its names, and has userspace read the rest at once. */
WALK_FUNCTION int ruby_report(__u32 slot)
{
	struct scratch *scratch = scratch_for(RUNTIME_RUBY, slot);

	if (!scratch)
		return 0;

	struct walk *walk = &scratch->walk;
	const struct ruby_frame *frame = &RUBY_STATE(walk)->frame;
	const struct ruby_body *body = &RUBY_COPIES(walk)->body;
	__u64 key = script_mix(frame->body + frame->entry,
			       (__u64)frame->body_identity << 32 | frame->entry_identity);
	struct ruby_names *names =
		script_report(scratch, key, RUBY_WORD(RUBY_NAMES, 0), RUBY_NAMES_WORDS);

	if (!names)
		return 0;
	names->file_size = names->first_line = 0;
	names->name_size = ruby_copy_string(walk, names->name, sizeof(names->name),
					    frame->body ? body->label : ruby_method_name(slot));
	if (!frame->body)
		return 0;
	names->first_line = ruby_first_line(RUBY_LAYOUT(walk), body);
	names->file_size = ruby_copy_string(walk, names->file, sizeof(names->file),
					    ruby_path_string(RUBY_LAYOUT(walk), walk, body->path));
	return 0;
}

/* Emits the next control frame, unless it stands for no method or code of the program's. */
WALK_FUNCTION int ruby_advance(__u32 slot)
{
	struct walk *walk = walk_for(RUNTIME_RUBY, slot);

	if (!walk)
		return WALK_BAD_FRAME;

	struct ruby_state *state = RUBY_STATE(walk);
	struct ruby_copies *copies = RUBY_COPIES(walk);

	if (state->next >= state->end)
		return WALK_WHOLE;
	if (script_is_full(walk))
		return WALK_TOO_DEEP;
	if (walk_read(walk, &copies->control, sizeof(copies->control), state->next) ||
	    walk_read(walk, &copies->environment, sizeof(copies->environment),
		      copies->control.ep - 16))
		return WALK_UNREADABLE;
	state->next += RUBY_LAYOUT(walk)->frame_size;

	__u64 flags = copies->environment.flags, type = RUBY_FRAME_TYPE(flags);
	__u64 word = RUBY_NO_POSITION;

	/* A top frame without instructions is there while an extension is loaded. */
	if (type == RUBY_FRAME_DUMMY || type == RUBY_FRAME_C_BLOCK ||
	    (type == RUBY_FRAME_TOP && !copies->control.pc))
		return WALK_GOING;
	if (type == RUBY_FRAME_C_METHOD) {
		state->frame.body = state->frame.body_identity = 0;
	} else {
		__u64 body = script_peek(walk, copies->control.iseq + RUBY_ISEQ_BODY);

		if ((body != state->frame.body || !body) && ruby_identify(slot, body))
			return WALK_BAD_FRAME;

		/* YJIT leaves what was there until the frame first makes a call. */
		__u64 position = (copies->control.pc - copies->body.instructions) / 8;

		word = (position <= copies->body.size ? position : word) |
		       (flags & RUBY_FLAG_FINISH ? RUBY_STARTS_LOOP : 0) |
		       (flags & RUBY_FLAG_BMETHOD ? RUBY_IS_METHOD : 0);
	}
	ruby_find_method(slot);
	ruby_report(slot);
	walk_emit_runtime(walk, RUBY_WORD(RUBY_FRAME, word), (const __u64 *)&state->frame,
			  RUBY_FRAME_WORDS);
	return WALK_GOING;
}

SCRIPT_LOOP(ruby_advance)

/* The flag is the whole process's, and threads that have let go of the lock run on meanwhile. */
WALK_INLINE int ruby_is_collecting(struct walk *walk, __u64 context)
{
	const struct ruby_layout *layout = RUBY_LAYOUT(walk);
	__u64 thread = script_peek(walk, context + RUBY_CONTEXT_THREAD);
	__u64 heap =
		script_peek(walk, script_peek(walk, thread + RUBY_THREAD_VM) + layout->vm_heap);

	return layout->vm_heap &&
	       script_peek(walk, heap + layout->heap_flags) & RUBY_IS_COLLECTING &&
	       script_peek(walk, script_peek(walk, thread + RUBY_THREAD_RACTOR) +
					 layout->ractor_owner) == thread;
}

/* Starts on the sampled thread's frames, if it has any. */
WALK_FUNCTION int ruby_start(__u32 slot)
{
	struct walk *walk = walk_for(RUNTIME_RUBY, slot);

	if (!walk)
		return 0;

	struct ruby_copies *copies = RUBY_COPIES(walk);
	__u64 context = tls_read_slot(walk, RUBY_LAYOUT(walk)->context,
				      walk->runtime.bias + RUBY_LAYOUT(walk)->context_slot);

	if (!context || walk_read(walk, &copies->context, sizeof(copies->context), context) ||
	    !copies->context.frame)
		return 0;
	RUBY_STATE(walk)->next = copies->context.frame;
	RUBY_STATE(walk)->end = copies->context.stack + 8 * copies->context.stack_words;
	if (ruby_is_collecting(walk, context))
		walk_emit_runtime(walk, RUBY_WORD(RUBY_COLLECTOR, 0), NULL, 0);
	return 0;
}

WALK_FUNCTION int ruby_walk(__u32 slot)
{
	struct walk *walk = walk_for(RUNTIME_RUBY, slot);

	if (!walk)
		return WALK_BAD_FRAME;
	ruby_start(slot);
	return walk_emit_runtime(walk, RUBY_WORD(RUBY_END, ruby_advance_all(slot) == WALK_WHOLE),
				 NULL, 0);
}
