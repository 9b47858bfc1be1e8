/* SPDX-License-Identifier: (MIT OR GPL-2.0-only) */
/* Follows PHP's chain of frames. The structs are the parts that all of PHP 8 has in common. */
#pragma once

#include "bpf/script_frames.h"

/* zend_execute_data */
struct php_frame {
	__u64 opline, call, return_value, function, object;
	__u32 call_info, argument_count;
	__u64 previous;
};

/* zend_function */
struct php_function {
	__u8 type, argument_flags[3];
	__u32 flags;
	__u64 name, scope;
};

/* Further on in one that is written in PHP. */
struct php_source {
	__u64 file;
	__u32 first_line, last_line;
};

#define PHP_CALLED_FROM_C 0x20000 /* in call_info */
#define PHP_BUILT_IN 1		  /* a function's type */
#define PHP_CLASS_NAME 8
#define PHP_STRING_BYTES 24
#define PHP_OPLINE_LINE 24
/* A build by GCC keeps the frame in this register, and its opline in the next. */
#define PHP_FRAME_REGISTER (REGISTER_LR < 0 ? 14 : 27)

struct php_state {
	__u64 frame;
	__u64 live_opline; /* of the innermost frame, if the registers have it */
};

#define PHP_STATE(walk) ((struct php_state *)(walk)->runtime_state)

WALK_INLINE __u64 php_text(__u64 string)
{
	return string ? string + PHP_STRING_BYTES : 0;
}

/* 0 unless it lies in the function: a frame that has only just started has an old opline. */
WALK_INLINE __u32 php_line(struct walk *walk, const struct php_source *source, __u64 opline)
{
	__u32 line = script_peek(walk, opline + PHP_OPLINE_LINE);

	return line >= source->first_line && line <= source->last_line ? line : 0;
}

/* Emits the next frame, and moves to its caller. */
WALK_FUNCTION int php_advance(__u32 slot)
{
	struct walk *walk = walk_for(RUNTIME_PHP, slot);

	if (!walk)
		return WALK_BAD_FRAME;

	struct php_state *state = PHP_STATE(walk);
	struct script_work *work = SCRIPT_WORK(walk);
	struct php_frame *frame = (struct php_frame *)work->outer;
	struct php_function *function = (struct php_function *)work->inner;
	struct php_source *source = (struct php_source *)(function + 1);
	__u32 line = 0;

	if (!state->frame)
		return WALK_WHOLE;
	if (script_is_full(walk))
		return WALK_TOO_DEEP;
	if (walk_read(walk, frame, sizeof(*frame), state->frame))
		return WALK_UNREADABLE;
	state->frame = frame->previous;
	/* It stands for the generators that delegate to the running one. */
	if (!frame->function)
		return WALK_GOING;
	if (walk_read(walk, function, sizeof(*function), frame->function))
		return WALK_UNREADABLE;
	/* A fiber starts with such a frame. Beyond it lie those of another native stack. */
	if (function->type == PHP_BUILT_IN && !function->name)
		return WALK_WHOLE;
	*source = (struct php_source){0};
	if (function->type != PHP_BUILT_IN) {
		if (walk_read(walk, source, sizeof(*source),
			      frame->function + PHP_LAYOUT(walk)->function_file))
			return WALK_UNREADABLE;
		if (state->live_opline)
			line = php_line(walk, source, state->live_opline);
		line = line ?: php_line(walk, source, frame->opline);
	}
	state->live_opline = 0;
	work->texts[SCRIPT_FILE] = php_text(source->file);
	work->texts[SCRIPT_NAME] = php_text(function->name);
	work->texts[SCRIPT_SCOPE] = 0;
	/* A file that a method includes has the method's class. */
	if (function->scope && function->name)
		work->texts[SCRIPT_SCOPE] =
			php_text(script_peek(walk, function->scope + PHP_CLASS_NAME))
				?: SCRIPT_TEXT_LOST;

	int stop = script_emit_frame(slot, line, source->first_line);

	if (frame->call_info & PHP_CALLED_FROM_C && function->type != PHP_BUILT_IN)
		script_end_run(walk);
	return stop;
}

SCRIPT_LOOP(php_advance)

WALK_FUNCTION int php_walk(__u32 slot)
{
	struct walk *walk = walk_for(RUNTIME_PHP, slot);

	if (!walk)
		return WALK_BAD_FRAME;

	struct php_state *state = PHP_STATE(walk);

	script_start(walk);
	state->frame = script_peek(walk, walk->runtime.bias + PHP_LAYOUT(walk)->current_frame);
	/* A frame's own opline is brought up to date only for calls and for what can throw. */
	if (walk->frame.regs[PHP_FRAME_REGISTER] == state->frame)
		state->live_opline = walk->frame.regs[PHP_FRAME_REGISTER + 1];
	return script_end(walk, php_advance_all(slot));
}
