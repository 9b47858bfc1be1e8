#include "runtime/ruby/reader.h"

#include "runtime/ruby/code.h"

void *ruby_shared_new(void)
{
	RubyShared *shared = g_new0(RubyShared, 1);

	shared->unknown = place_new(&(PlaceFrame){.name = "[unknown]", .kind = FRAME_RUBY}, 1);
	shared->collector =
		place_new(&(PlaceFrame){.name = "[garbage collector]", .kind = FRAME_RUBY}, 1);
	shared->jit = place_new(&(PlaceFrame){.name = "[jit code]", .kind = FRAME_JIT}, 1);
	shared->calls = g_array_new(FALSE, FALSE, sizeof(ScriptCall));
	return shared;
}

void ruby_shared_free(void *data)
{
	RubyShared *shared = data;

	place_unref(shared->unknown);
	place_unref(shared->collector);
	place_unref(shared->jit);
	g_array_unref(shared->calls);
	g_free(shared);
}

static ScriptCall call_of(const RubyReader *reader, const __u64 *words,
			  const struct ruby_names *names)
{
	RubyFrame frame = {
		.position = *words, .is_method = !!(*words & RUBY_IS_METHOD), .names = names};

	memcpy(&frame.sampled, words + 1, sizeof(frame.sampled));
	return (ScriptCall){ruby_place_of(reader->names, &reader->heap, &frame)
				    ?: reader->shared->unknown,
			    !!(*words & RUBY_STARTS_LOOP)};
}

/* Leaves an anchor of 1 in each call that starts a loop. FALSE if the walk fell short. */
static gboolean list_calls(const RubyReader *reader, const __u64 *side, guint count)
{
	GArray *calls = g_array_set_size(reader->shared->calls, 0);
	const struct ruby_names *names = NULL;

	for (guint i = 0, span; i < count && (span = word_span(side[i])) <= count - i; i += span) {
		guint kind = RUBY_KIND(side[i]);

		if (kind == RUBY_END)
			return side[i] & 1;
		if (kind == RUBY_COLLECTOR)
			g_array_append_vals(calls, &(ScriptCall){reader->shared->collector, 0}, 1);
		if (kind == RUBY_FRAME && span == 1 + RUBY_FRAME_WORDS) {
			ScriptCall call = call_of(reader, side + i, names);

			g_array_append_val(calls, call);
		}
		names = kind == RUBY_NAMES && span == 1 + RUBY_NAMES_WORDS
				? (const struct ruby_names *)(side + i + 1)
				: NULL;
	}
	return FALSE;
}

/* Marks the frames of rb_vm_exec(), names the JIT's, and counts the former. */
static guint mark_frames(const RubyReader *reader, const RuntimeSample *sample)
{
	guint loops = 0;

	for (guint i = 0; i < sample->frame_count; i++) {
		StackFrame *frame = &sample->frames[i];

		if (frame->owner == RUNTIME_RUBY)
			*frame = (StackFrame){.place = reader->shared->jit,
					      .sp = frame->sp,
					      .size = frame->size,
					      .plumbing = PLUMBING_YES};
		frame->is_loop = address_range_holds(reader->heap.build.loop,
						     frame->address - reader->heap.bias);
		loops += frame->is_loop;
	}
	return loops;
}

/* Gives `anchor` to the calls from `next` to one that starts a loop. Returns the one after. */
static guint anchor_run(GArray *calls, guint next, guint64 anchor)
{
	for (gboolean is_last = FALSE; !is_last && next < calls->len; next++) {
		is_last = g_array_index(calls, ScriptCall, next).anchor;
		g_array_index(calls, ScriptCall, next).anchor = anchor;
	}
	return next;
}

/*
 * Nothing ties a frame to the native stack, but those that start a loop and the calls of
 * rb_vm_exec() go in pairs. The innermost frame is pushed before its call, and popped before that
 * returns, so they are counted from the root where both stacks reach it.
 */
static void anchor_calls(GArray *calls, const RuntimeSample *sample, AddressRange code, guint loops,
			 gboolean is_whole)
{
	guint runs = 0, next = 0;
	guint64 outermost = 0;

	for (guint i = 0; i < calls->len; i++)
		runs += g_array_index(calls, ScriptCall, i).anchor;
	for (guint i = 0; i < sample->frame_count; i++) {
		const StackFrame *frame = &sample->frames[i];

		if (frame->size && address_range_holds(code, frame->address))
			outermost = frame->sp;
		if (!frame->is_loop)
			continue;
		loops--;
		if (!is_whole)
			next = anchor_run(calls, next, frame->sp);
		for (; is_whole && runs > loops; runs--)
			next = anchor_run(calls, next, frame->sp);
	}
	/* An enumerator's fiber starts with a method in C, and no loop. 1 is in no frame. */
	while (next < calls->len)
		next = anchor_run(calls, next, is_whole && outermost ? outermost : 1);
}

void ruby_reader_read(const RubyReader *reader, const RuntimeSample *sample, RuntimeStack *stack)
{
	const struct ruby_layout *layout = &reader->heap.build.walker;
	AddressRange code = {reader->heap.bias + layout->code, layout->code_size};
	GArray *calls = reader->shared->calls;
	gboolean is_complete = list_calls(reader, sample->side, sample->side_count);
	guint loops = mark_frames(reader, sample);

	/* Without any, the native frames are all there is to show. */
	if (!sample->side) {
		stack->lacks_frames |= loops > 0;
		is_complete = TRUE;
	}
	anchor_calls(calls, sample, code, loops, stack->is_whole && is_complete);
	/* What rb_vm_exec() calls is the loop proper, which a stripped file has no name for. */
	for (guint i = 1; i < sample->frame_count; i++)
		sample->frames[i - 1].is_loop |= sample->frames[i].is_loop;
	for (guint i = 0; i < calls->len; i++)
		stack->unnamed +=
			g_array_index(calls, ScriptCall, i).place == reader->shared->unknown;
	interleave(sample,
		   &(ScriptStack){(const ScriptCall *)calls->data, calls->len, is_complete, code},
		   stack);
}
