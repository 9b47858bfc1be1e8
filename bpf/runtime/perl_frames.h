/* SPDX-License-Identifier: (MIT OR GPL-2.0-only) */
/*
 * Follows a Perl interpreter's contexts. There is one for each call, loop or block, in an array for
 * each of a chain of stacks. The structs are those of a build with threads, from 5.32 on.
 */
#pragma once

#include "bpf/script_frames.h"

/* The head of any value: a sub, a glob or a hash. */
struct perl_value {
	__u64 body;
	__u32 references, flags;
	__u64 data;
};

/* PERL_SI */
struct perl_stack {
	__u64 arguments, contexts, previous, next;
	__s32 top;
};

/* PERL_CONTEXT */
struct perl_context {
	__u8 type, unused[15];
	__u64 caller; /* the statement that was running */
	__u64 saved[3];
	__u64 return_op; /* 0 if it was called from C */
	__u64 pads[2];
	__u64 sub;
	__u64 rest[3];
};

/* COP */
struct perl_statement {
	__u64 next, links[3];
	__u16 type, flags;
	__u32 line;
	__u64 package, file;
};

/* XPVCV */
struct perl_sub {
	__u64 string[4];
	__u64 package, start, root;
	__u64 glob; /* or, with PERL_SUB_NAMED, the name itself */
	__u64 file, pads, outside;
	__u32 sequence, flags;
	__u32 depth;
};

/* The start of struct xpvhv_aux. */
struct perl_package {
	__u64 name; /* or, if there is a count, an array of them */
	__u32 iteration[5];
	__s32 name_count;
};

enum {
	PERL_SORT_BLOCK = 0,
	PERL_SUB = 9,
	PERL_EVAL = 11,
	PERL_CONTEXT_TYPE = 0xf,
	PERL_EVAL_STRING = 0x20,
	PERL_EVAL_BLOCK = 0xc0,	    /* or a `try` */
	PERL_SUB_IN_PATTERN = 0x80, /* stands for the sub that is running already */
};

#define PERL_VALUE_IS_SUB 13
#define PERL_SUB_NAMED 0x8000
#define PERL_OP_TYPE 0x1ff
#define PERL_GLOB_NAME 32
#define PERL_GLOB_PACKAGE 40
#define PERL_HASH_LAST_BUCKET 24
#define PERL_HASH_BODY_SIZE 32
#define PERL_KEY_BYTES 8

struct perl_state {
	__u64 contexts, count; /* those of the stack in hand that are left */
	__u64 next_stack;
	__u64 statement; /* the one that is running in the next frame */
	__u64 has_passed_any;
};

#define PERL_LAYOUT(walk) ((const struct perl_layout *)(walk)->runtime.layout)
#define PERL_STATE(walk) ((struct perl_state *)(walk)->runtime_state)

/* All zeros if it cannot be read. */
WALK_INLINE const struct perl_statement *perl_read_statement(struct walk *walk, __u64 address)
{
	walk_read(walk, SCRIPT_WORK(walk)->inner, sizeof(struct perl_statement), address);
	return (const struct perl_statement *)SCRIPT_WORK(walk)->inner;
}

/* The address of its bytes, or 0 for a package that has been deleted. */
WALK_FUNCTION __u64 perl_package_name(__u32 slot, __u64 address)
{
	struct walk *walk = walk_for(RUNTIME_PERL, slot);

	if (!walk || !address)
		return 0;

	struct perl_value *hash = (struct perl_value *)SCRIPT_WORK(walk)->inner;
	struct perl_package *package = (struct perl_package *)(hash + 1);

	walk_read(walk, hash, sizeof(*hash), address);
	if (PERL_LAYOUT(walk)->is_name_in_body)
		address = hash->body + PERL_HASH_BODY_SIZE;
	else
		address = hash->data +
			  8 * (script_peek(walk, hash->body + PERL_HASH_LAST_BUCKET) + 1);
	if (walk_read(walk, package, sizeof(*package), address))
		return SCRIPT_TEXT_LOST;
	address = package->name_count ? script_peek(walk, package->name) : package->name;
	return address ? address + PERL_KEY_BYTES : 0;
}

/* Emits a sub's frame, in which `statement` is running unless it is 0. */
WALK_INLINE int perl_emit_sub(__u32 slot, struct walk *walk, __u64 address, __u64 statement)
{
	struct script_work *work = SCRIPT_WORK(walk);
	struct perl_value *value = (struct perl_value *)work->outer;
	struct perl_sub *sub = (struct perl_sub *)(value + 1);

	_Static_assert(sizeof(*value) + sizeof(*sub) <= sizeof(work->outer), "they fit");
	if (walk_read(walk, value, sizeof(*value), address) ||
	    (__u8)value->flags != PERL_VALUE_IS_SUB ||
	    walk_read(walk, sub, sizeof(*sub), value->body) || !sub->depth)
		return WALK_BAD_FRAME;
	if (!(sub->flags & PERL_SUB_NAMED)) {
		__u64 glob = script_peek(walk, sub->glob);

		sub->glob = script_peek(walk, glob + PERL_GLOB_NAME);
		sub->package = script_peek(walk, glob + PERL_GLOB_PACKAGE);
	}
	work->texts[SCRIPT_SCOPE] = perl_package_name(slot, sub->package);
	work->texts[SCRIPT_NAME] = sub->glob + PERL_KEY_BYTES;
	work->texts[SCRIPT_FILE] = sub->file;

	const struct perl_statement *first = perl_read_statement(walk, sub->start);
	__u32 first_line =
		(first->type & PERL_OP_TYPE) == PERL_LAYOUT(walk)->nextstate ? first->line : 0;

	return script_emit_frame(
		slot, statement ? perl_read_statement(walk, statement)->line : first_line,
		first_line);
}

/* Emits the frame of the file that `statement` is in. */
WALK_INLINE void perl_emit_file(__u32 slot, struct walk *walk,
				const struct perl_statement *statement)
{
	struct script_work *work = SCRIPT_WORK(walk);

	work->texts[SCRIPT_SCOPE] = work->texts[SCRIPT_NAME] = 0;
	work->texts[SCRIPT_FILE] = statement->file;
	if (statement->file)
		script_emit_frame(slot, statement->line, 1);
}

WALK_INLINE int perl_take_context(__u32 slot, struct walk *walk, __u64 address)
{
	struct perl_state *state = PERL_STATE(walk);
	struct perl_context *context = (struct perl_context *)SCRIPT_WORK(walk)->outer;

	if (walk_read(walk, context, sizeof(*context), address))
		return WALK_UNREADABLE;

	__u32 type = context->type & PERL_CONTEXT_TYPE;
	__u64 statement = state->statement, is_innermost = !state->has_passed_any;
	int is_sub = type == PERL_SUB && !(context->type & PERL_SUB_IN_PATTERN);
	int is_from_c = !context->return_op;

	state->has_passed_any = 1;
	if (type == PERL_SORT_BLOCK)
		script_end_run(walk);
	if (!is_sub && (type != PERL_EVAL || context->type & PERL_EVAL_BLOCK))
		return WALK_GOING;
	/* Before its first statement and after its last, the caller's is the current one. */
	if (is_innermost && statement == context->caller)
		statement = 0;

	__u64 caller = context->caller;

	/* The innermost context may be half made, or its sub may have returned. */
	if (is_sub && perl_emit_sub(slot, walk, context->sub, statement))
		return is_innermost ? WALK_GOING : WALK_BAD_FRAME;
	/* An evaluated string has no frame, as Perl gives each one a new name. */
	if (!is_sub && !(context->type & PERL_EVAL_STRING) && statement)
		perl_emit_file(slot, walk, perl_read_statement(walk, statement));
	if (is_from_c)
		script_end_run(walk);
	state->statement = caller;
	return WALK_GOING;
}

/* Takes one context, or moves to the next stack. */
WALK_FUNCTION int perl_advance(__u32 slot)
{
	struct walk *walk = walk_for(RUNTIME_PERL, slot);

	if (!walk)
		return WALK_BAD_FRAME;

	struct perl_state *state = PERL_STATE(walk);
	struct perl_stack *stack = (struct perl_stack *)SCRIPT_WORK(walk)->outer;

	if (script_is_full(walk))
		return WALK_TOO_DEEP;
	if (state->count)
		return perl_take_context(
			slot, walk, state->contexts + --state->count * sizeof(struct perl_context));
	if (!state->next_stack)
		return WALK_WHOLE;
	if (walk_read(walk, stack, sizeof(*stack), state->next_stack))
		return WALK_UNREADABLE;
	state->contexts = stack->contexts;
	state->count = (__u32)stack->top + 1;
	state->next_stack = stack->previous;
	return WALK_GOING;
}

SCRIPT_LOOP(perl_advance)

WALK_FUNCTION int perl_walk(__u32 slot)
{
	struct scratch *scratch = scratch_for(RUNTIME_PERL, slot);

	if (!scratch)
		return WALK_BAD_FRAME;

	struct walk *walk = &scratch->walk;
	const struct perl_layout *layout = PERL_LAYOUT(walk);
	struct perl_state *state = PERL_STATE(walk);
	__u64 interpreter = 0;

	if (!layout->first_interpreter)
		interpreter = tls_read(walk, &layout->context);
	else if (scratch->record.tid == scratch->record.pid)
		interpreter = script_peek(walk, walk->runtime.bias + layout->first_interpreter);
	if (!interpreter)
		return 0;
	script_start(walk);
	state->statement = script_peek(walk, interpreter + layout->statement);
	state->next_stack = script_peek(walk, interpreter + layout->stack);

	int stop = perl_advance_all(slot);
	const struct perl_statement *root = perl_read_statement(walk, state->statement);

	/* While the program is compiled, and after its end, the statement is a dummy. */
	if (stop == WALK_WHOLE && root->type & PERL_OP_TYPE) {
		perl_emit_file(slot, walk, root);
		/* A BEGIN block is called by a statement that leads nowhere, and that no loop runs.
		 */
		if (root->next != state->statement)
			script_end_run(walk);
	}
	return script_end(walk, stop);
}
