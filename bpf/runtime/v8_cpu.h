/* SPDX-License-Identifier: (MIT OR GPL-2.0-only) */
/*
 * What V8's walker asks of a CPU, whose header gives three registers and these functions:
 *
 *   v8_examine_leaf()    whether the leaf has a frame of its own
 *   v8_find_return()     where a leaf would return to if it has none, less one; or 0
 *   v8_left_frame()      where the frame pointer was, if the leaf has just given up its frame
 *   v8_builtin_caller()  as v8_find_return(), if the leaf's rule shows that it has no frame
 *   v8_step_out()        moves to the caller
 */
#pragma once

#include "bpf/step.h"

/* How many words a builtin without a frame may have pushed over its return address. */
#define V8_PUSHED_WORDS 4U
#define V8_UNUSED __attribute__((unused))

enum v8_leaf {
	V8_LEAF_UNSURE,
	V8_LEAF_FRAMED,
	V8_LEAF_FRAMELESS, /* the frame pointer is its caller's */
};

/* A word of the process's memory, or 0. */
WALK_INLINE __u64 v8_word(struct walk *walk, __u64 address)
{
	__u64 word;

	return walk_read(walk, &word, sizeof(word), address) ? 0 : word;
}
