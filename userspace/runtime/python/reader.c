#include "runtime/python/reader.h"

#include "runtime/python/code.h"
#include "runtime/python/objects.h"
#include "runtime/python/sleeper.h"

void *python_shared_new(void)
{
	PythonShared *shared = g_new0(PythonShared, 1);

	shared->unknown = place_new(&(PlaceFrame){.name = "[unknown]", .kind = FRAME_PYTHON}, 1);
	shared->trampoline = place_new(&(PlaceFrame){.name = "[trampoline]", .kind = FRAME_JIT}, 1);
	shared->calls = g_array_new(FALSE, FALSE, sizeof(ScriptCall));
	return shared;
}

void python_shared_free(void *data)
{
	PythonShared *shared = data;

	place_unref(shared->unknown);
	place_unref(shared->trampoline);
	g_array_unref(shared->calls);
	g_free(shared);
}

static void add_call(PythonReader *reader, const __u64 *words, const struct python_names *names)
{
	PythonShared *shared = reader->shared;
	PythonFrame frame = {words[1], words[2], (gint32)words[0], names};
	Place *place = python_place_of(reader->names, &reader->layout, &reader->memory, &frame);

	g_array_append_vals(shared->calls, &(ScriptCall){place ?: shared->unknown, 0}, 1);
}

/* FALSE if the walk fell short of the thread's first Python frame. */
static gboolean list_calls(PythonReader *reader, const __u64 *side, guint count)
{
	GArray *calls = g_array_set_size(reader->shared->calls, 0);
	const struct python_names *names = NULL;
	guint anchored = 0;

	for (guint i = 0, span; i < count; i += span) {
		const __u64 *words = side + i;
		guint kind = PYTHON_KIND(*words);

		span = word_span(*words);
		if (span > count - i)
			break;
		if (kind == PYTHON_END)
			reader->shared->outermost_local = PYTHON_VALUE(*words) & ~1ULL;
		if (kind == PYTHON_NAMES && span == 1 + PYTHON_NAMES_WORDS)
			names = (const struct python_names *)(words + 1);
		else if (kind == PYTHON_FRAME && span == 3)
			add_call(reader, words, names);
		else if (kind == PYTHON_END)
			return PYTHON_VALUE(*words) &&
			       (anchored == calls->len ||
				reader->layout.walker.style == PYTHON_CALL_EACH);
		if (kind != PYTHON_NAMES)
			names = NULL;
		for (; kind == PYTHON_ANCHOR && anchored < calls->len; anchored++)
			g_array_index(calls, ScriptCall, anchored).anchor = PYTHON_VALUE(*words);
	}
	return FALSE;
}

/* Before 3.11 nothing ties a frame to the C stack, but each has one call of the loop. */
static void anchor_by_count(PythonReader *reader, const RuntimeSample *sample, gboolean is_whole)
{
	GArray *calls = reader->shared->calls;
	guint loops =
		loop_finder_mark(&reader->loops, reader->code, sample->frames, sample->frame_count);
	guint next = 0;
	/* The innermost loop may have yet to link its frame, or be done with it. */
	gboolean skips = is_whole && loops == calls->len + 1;
	guint surplus = is_whole && loops < calls->len ? calls->len - loops : 0;

	for (guint i = 0; i < sample->frame_count; i++) {
		if (!sample->frames[i].is_loop)
			continue;
		for (guint n = skips ? 0 : 1 + surplus; n && next < calls->len; n--)
			g_array_index(calls, ScriptCall, next++).anchor = sample->frames[i].sp;
		skips = FALSE;
		surplus = 0;
	}
}

/* Marks the loop's frames, and returns the innermost or NULL. */
static const StackFrame *mark_loops(const PythonReader *reader, const RuntimeSample *sample)
{
	const StackFrame *innermost = NULL;

	for (guint i = sample->frame_count; i-- > 0;) {
		StackFrame *frame = &sample->frames[i];

		frame->is_loop = address_range_holds(reader->loop, frame->address);
		innermost = frame->is_loop ? frame : innermost;
	}
	return innermost;
}

/* The file whose code a frame is in, or NULL. */
static const Object *file_of(const PythonReader *reader, const RuntimeSample *sample,
			     const StackFrame *frame)
{
	const Mapping *mapping =
		reader->process ? space_find(reader->process->space, frame->address, sample->time)
				: NULL;

	return mapping ? mapping->object : NULL;
}

/*
 * A walk ends in the middle of a switch of greenlets, and the thread's Python frames are then those
 * of either greenlet, or a mixture. None of the native frames evaluates them.
 */
static gboolean is_between_greenlets(const PythonReader *reader, const RuntimeSample *sample)
{
	const GArray *calls = reader->shared->calls;

	for (guint i = 0; i < sample->frame_count; i++) {
		const StackFrame *frame = &sample->frames[i];

		if (frame->is_loop ||
		    (address_range_holds(reader->code, frame->address) &&
		     g_array_index(calls, ScriptCall, 0).anchor - frame->sp < frame->size))
			return FALSE;
	}

	const Object *root = file_of(reader, sample, &sample->frames[sample->frame_count - 1]);

	return root && strstr(object_path(root), "greenlet.");
}

static void name_trampolines(const PythonReader *reader, const RuntimeSample *sample)
{
	for (guint i = 0; i < sample->frame_count; i++) {
		StackFrame *frame = &sample->frames[i];

		/* Once its process has gone, a trampoline is known only by what it calls. */
		if (frame->owner == RUNTIME_PYTHON ||
		    (i && frame[-1].is_loop && frame->address &&
		     !address_range_holds(reader->code, frame->address) &&
		     !file_of(reader, sample, frame)))
			*frame = (StackFrame){.place = reader->shared->trampoline,
					      .sp = frame->sp,
					      .size = frame->size,
					      .plumbing = PLUMBING_YES};
	}
}

/* NULL unless the sample is of a thread that has been asleep ever since. */
static GArray *read_sleeper(const PythonReader *reader, const RuntimeSample *sample, guint64 sp)
{
	g_autoptr(GArray) words = sample->is_asleep
					  ? python_sleeper_words(&reader->layout.walker,
								 reader->bias, &reader->memory, sp)
					  : NULL;

	return words && words->len && sample->is_asleep(sample) ? g_steal_pointer(&words) : NULL;
}

static char *read_thread_name(void *context, G_GNUC_UNUSED const RuntimeSample *sample, guint32 tid)
{
	const PythonReader *reader = context;

	return python_thread_name(&reader->layout, &reader->memory, reader->shared->outermost_local,
				  tid);
}

/* Whether the outermost frame is the one that `threading` starts a thread with. */
static gboolean is_threadings(const GArray *calls)
{
	guint length;
	const PlaceFrame *root =
		calls->len ? place_frames(g_array_index(calls, ScriptCall, calls->len - 1).place,
					  &length)
			   : NULL;

	return root && g_str_has_suffix(root->name, "_bootstrap") &&
	       strstr(root->file, "threading");
}

void python_reader_read(PythonReader *reader, const RuntimeSample *sample, RuntimeStack *stack)
{
	const StackFrame *loop = mark_loops(reader, sample);
	const GArray *calls = reader->shared->calls;
	g_autoptr(GArray) late =
		loop && !sample->side ? read_sleeper(reader, sample, loop->sp) : NULL;
	gboolean is_complete = late ? list_calls(reader, (const __u64 *)late->data, late->len)
				    : list_calls(reader, sample->side, sample->side_count);

	thread_names_apply(reader->threads, sample,
			   is_complete && is_threadings(calls) ? read_thread_name : NULL, reader,
			   stack);
	/* Without any, the native frames are all there is to show. */
	if (!late && !sample->side) {
		stack->lacks_frames |= loop != NULL;
		is_complete = TRUE;
	}
	if (reader->layout.walker.style == PYTHON_CALL_EACH)
		anchor_by_count(reader, sample, stack->is_whole && is_complete);
	if (stack->is_whole && calls->len && sample->frame_count &&
	    is_between_greenlets(reader, sample))
		g_array_set_size(reader->shared->calls, 0);
	name_trampolines(reader, sample);
	for (guint i = 0; i < calls->len; i++)
		stack->unnamed +=
			g_array_index(calls, ScriptCall, i).place == reader->shared->unknown;
	interleave(sample,
		   &(ScriptStack){(const ScriptCall *)calls->data, calls->len, is_complete,
				  reader->code},
		   stack);
}
