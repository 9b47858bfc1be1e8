#include "runtime/ruby/reader.h"

#include "runtime/loops.h"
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

static Place *place_of(const RubyReader *reader, const __u64 *words, const struct ruby_names *names)
{
	RubyFrame frame = {
		.position = *words, .is_method = !!(*words & RUBY_IS_METHOD), .names = names};

	memcpy(&frame.sampled, words + 1, sizeof(frame.sampled));
	return ruby_place_of(reader->names, &reader->heap, &frame) ?: reader->shared->unknown;
}

/* A run of calls ends with one that starts a loop. FALSE if the walk fell short. */
static gboolean list_calls(const RubyReader *reader, const __u64 *side, guint count, guint *runs)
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
			ScriptCall call = {place_of(reader, side + i, names), *runs};

			g_array_append_val(calls, call);
			*runs += !!(side[i] & RUBY_STARTS_LOOP);
		}
		names = kind == RUBY_NAMES && span == 1 + RUBY_NAMES_WORDS
				? (const struct ruby_names *)(side + i + 1)
				: NULL;
	}
	return FALSE;
}

/* Names the JIT's frames, and marks those of rb_vm_exec(), whose stack pointers it returns. */
static GArray *mark_frames(const RubyReader *reader, const RuntimeSample *sample)
{
	GArray *loops = g_array_new(FALSE, FALSE, sizeof(guint64));

	for (guint i = 0; i < sample->frame_count; i++) {
		StackFrame *frame = &sample->frames[i];

		if (frame->owner == RUNTIME_RUBY)
			*frame = (StackFrame){.place = reader->shared->jit,
					      .sp = frame->sp,
					      .size = frame->size,
					      .plumbing = PLUMBING_YES};
		frame->is_loop = address_range_holds(reader->heap.build.loop,
						     frame->address - reader->heap.bias);
		if (!frame->is_loop)
			continue;
		g_array_append_val(loops, frame->sp);
		/* What it calls is the loop proper, which a stripped file has no name for. */
		if (i)
			frame[-1].is_loop = TRUE;
	}
	return loops;
}

/* The stack pointer of the interpreter's outermost frame, or 0. */
static guint64 outermost(const RuntimeSample *sample, AddressRange code)
{
	for (guint i = sample->frame_count; i-- > 0;)
		if (sample->frames[i].size && address_range_holds(code, sample->frames[i].address))
			return sample->frames[i].sp;
	return 0;
}

void ruby_reader_read(const RubyReader *reader, const RuntimeSample *sample, RuntimeStack *stack)
{
	const struct ruby_layout *layout = &reader->heap.build.walker;
	AddressRange code = {reader->heap.bias + layout->code, layout->code_size};
	GArray *calls = reader->shared->calls;
	g_autoptr(GArray) loops = mark_frames(reader, sample);
	guint runs = 0;
	/* Without any, the native frames are all there is to show. */
	gboolean is_complete =
		list_calls(reader, sample->side, sample->side_count, &runs) || !sample->side;
	gboolean is_whole = stack->is_whole && is_complete;

	stack->lacks_frames |= !sample->side && loops->len;
	/* An enumerator's fiber starts with a method in C, and no loop. */
	if (is_whole && calls->len &&
	    g_array_index(calls, ScriptCall, calls->len - 1).anchor == runs) {
		g_array_append_vals(loops, &(guint64){outermost(sample, code)}, 1);
		runs++;
	}
	loops_anchor_calls(calls, runs, loops, is_whole);
	for (guint i = 0; i < calls->len; i++)
		stack->unnamed +=
			g_array_index(calls, ScriptCall, i).place == reader->shared->unknown;
	interleave(sample,
		   &(ScriptStack){(const ScriptCall *)calls->data, calls->len, is_complete, code},
		   stack);
}
