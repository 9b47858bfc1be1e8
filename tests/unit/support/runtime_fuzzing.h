/* What the fuzzers of the runtimes' readers share. */
#pragma once

#include "runtime/stack.h"

#define RUNTIME_FUZZING_MEMORY 2048

/* Reads a process whose whole memory is the RUNTIME_FUZZING_MEMORY bytes at `memory`. */
static inline gboolean runtime_fuzzing_read(const void *memory, guint64 address, void *buffer,
					    gsize size)
{
	if (!address || address > RUNTIME_FUZZING_MEMORY || size > RUNTIME_FUZZING_MEMORY - address)
		return FALSE;
	memcpy(buffer, (const guint8 *)memory + address, size);
	return TRUE;
}

/* Gives `sample` these words, as if all runtime frames among them were of one kind. */
static inline void runtime_fuzzing_start(RuntimeStack *stack, RuntimeSample *sample,
					 enum runtime_kind kind, const __u64 *words, guint count)
{
	runtime_stack_start(stack, words, count, TRUE);
	runtime_stack_pass(stack, sample);
	for (guint i = 0; i < sample->frame_count; i++)
		sample->frames[i].owner = sample->frames[i].words ? kind : RUNTIME_NONE;
}

/* Each frame that a reader has named has a name. */
static inline void runtime_fuzzing_check(const RuntimeStack *stack)
{
	for (guint i = 0, length; i < stack->places->len; i++)
		for (const PlaceFrame *frames = place_frames(stack->places->pdata[i], &length);
		     length--;)
			g_assert_true(*frames[length].name &&
				      g_utf8_validate(frames[length].name, -1, NULL));
}
