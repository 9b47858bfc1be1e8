#include "runtime/erlang/reader.h"

/* A dirty scheduler's thread starts with so many of BEAM's functions. The last runs processes. */
#define DIRTY_ROOT_FRAMES 3

typedef struct {
	ErlangSite *site; /* NULL if it has no name */
	guint64 pc;
	guint position;
} ErlangCall;

/* What the walker saw of one Erlang process. */
typedef struct {
	gboolean is_seen, is_unsure, has_nif;
	guint64 mark, guess, end; /* as in ERLANG_START and ERLANG_END */
	Place *nif;
	ErlangModuleId module;
	GArray *calls;
} ErlangTrace;

static void take_word(const ErlangNode *node, const __u64 *words, ErlangTrace *trace)
{
	guint64 value = ERLANG_VALUE(*words), kind = ERLANG_KIND(*words);
	guint span = word_span(*words);

	if (kind == ERLANG_START && span == 2) {
		*trace = (ErlangTrace){TRUE, .mark = value, .guess = words[1],
				       .calls = g_array_set_size(trace->calls, 0)};
	} else if (kind == ERLANG_NIF && span == 3) {
		trace->has_nif = TRUE;
		trace->nif = erlang_find_nif(node, words[1], words[2], value);
	} else if (kind == ERLANG_MODULE && span == 2) {
		trace->module = (ErlangModuleId){value, words[1]};
	} else if (kind == ERLANG_FRAME) {
		ErlangCall call = {
			erlang_find_site(node, trace->module, value, !!(value & ERLANG_EXACT)),
			trace->module.header + (guint32)value,
			(guint16)(value >> ERLANG_POSITION_SHIFT)};

		if (!call.site || call.site->place)
			g_array_append_val(trace->calls, call);
	} else if (kind == ERLANG_UNSURE) {
		trace->is_unsure = TRUE;
	} else if (kind == ERLANG_END) {
		trace->end = value;
	}
}

/* The index of the return address that ends the innermost call's frame, or 0 if none does. */
static guint find_caller(const ErlangNode *node, const ErlangTrace *trace)
{
	const ErlangCall *calls = (const ErlangCall *)trace->calls->data;

	if (!trace->calls->len || !calls->site)
		return 0;
	if (trace->calls->len > 1 && !calls[1].position)
		return 1;

	guint position = calls->position + erlang_frame_size(node, calls->site, calls->pc) + 1;
	guint index = 1;

	while (index < trace->calls->len && calls[index].position < position)
		index++;
	/* The size holds only if a return address is there. A process's first is in no module. */
	if (index < trace->calls->len ? calls[index].position == position
				      : trace->end == position + 1ULL)
		return index;
	return 0;
}

static void add_named(RuntimeStack *stack, Place *place)
{
	g_autoptr(Place) unknown =
		place ? NULL : place_new(&(PlaceFrame){"[unknown]", .kind = FRAME_ERLANG}, 1);

	runtime_stack_add_place(stack, place ?: unknown, PLUMBING_NO);
	stack->unnamed += !place;
}

/* FALSE if frames are missing, so that what lies beyond would pass for their caller. */
static gboolean add_calls(const ErlangNode *node, const ErlangTrace *trace, RuntimeStack *stack)
{
	const ErlangCall *calls = (const ErlangCall *)trace->calls->data;
	guint caller = find_caller(node, trace);

	if (!caller && trace->is_unsure) {
		add_named(stack, trace->calls->len && calls->site ? calls->site->place : NULL);
		return stack->is_whole = FALSE;
	}
	caller = MAX(caller, 1);
	if (trace->has_nif)
		add_named(stack, trace->nif);
	for (guint i = 0; i < trace->calls->len; i = i ? i + 1 : caller)
		if (i <= caller || calls[i].pc != calls[i - 1].pc)
			add_named(stack, calls[i].site ? calls[i].site->place : NULL);
	stack->is_whole &= trace->end > 0;
	return trace->end > 0;
}

/* Generated code that is no function's: the scheduler's loop, or what all modules share. */
static void add_shared_code(RuntimeStack *stack)
{
	g_autoptr(Place) place = place_new(&(PlaceFrame){"[jit code]", .kind = FRAME_JIT}, 1);

	runtime_stack_add_place(stack, place, PLUMBING_YES);
}

static gboolean add_generated(const ErlangNode *node, const ErlangTrace *trace, const __u64 *step,
			      RuntimeStack *stack)
{
	if (!ERLANG_VALUE(*step)) {
		add_shared_code(stack);
		return TRUE;
	}

	gboolean is_known = trace->is_seen && trace->mark == ERLANG_VALUE(*step) &&
			    (!trace->guess || trace->guess == step[1]);

	if (!is_known || !trace->calls->len || g_array_index(trace->calls, ErlangCall, 0).position)
		add_shared_code(stack);
	stack->lacks_frames |= !is_known;
	return !is_known || add_calls(node, trace, stack);
}

/* The index of the native frame that runs a dirty scheduler's process, or else their count. */
static guint find_dirty_loop(const ErlangNode *node, const RuntimeSample *sample)
{
	for (guint i = sample->frame_count, found = 0; i-- > 0;) {
		found += address_range_holds(node->build.code,
					     sample->frames[i].address - node->bias);
		if (found == DIRTY_ROOT_FRAMES)
			return i;
	}
	return sample->frame_count;
}

void erlang_reader_read(const ErlangNode *node, const RuntimeSample *sample, RuntimeStack *stack)
{
	g_autoptr(GArray) calls = g_array_new(FALSE, FALSE, sizeof(ErlangCall));
	ErlangTrace trace = {.calls = calls};

	for (guint i = 0;
	     i < sample->side_count && word_span(sample->side[i]) <= sample->side_count - i;
	     i += word_span(sample->side[i]))
		take_word(node, sample->side + i, &trace);

	guint dirty_loop = trace.is_seen && !trace.mark && stack->is_whole
				   ? find_dirty_loop(node, sample)
				   : sample->frame_count;

	for (guint i = 0; i < sample->frame_count; i++) {
		const StackFrame *frame = &sample->frames[i];

		if (i == dirty_loop && !add_calls(node, &trace, stack))
			return;
		if (frame->owner != RUNTIME_ERLANG)
			runtime_stack_keep(stack, frame);
		else if (ERLANG_KIND(*frame->words) != ERLANG_STEP || word_span(*frame->words) != 2)
			take_word(node, frame->words, &trace);
		else if (!add_generated(node, &trace, frame->words, stack))
			return;
	}
}
