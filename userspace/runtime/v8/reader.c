#include "runtime/v8/reader.h"

#include "base/clock.h"
#include "base/machine.h"
#include "runtime/v8/code.h"

/* A full cache is dropped whole, as is an old one: what is still in use comes back at once. */
#define MAX_AGE (600 * SECOND)
/* Scripts are slow to read again, so young functions may take more room. */
#define MIN_AGE (10 * SECOND)
#define YOUNG_FACTOR 4

struct V8Reader {
	V8Subject subject;
	gsize budget; /* for each of the two caches */
	V8Heap heap;
	V8Functions *functions;
	V8Codes *codes;
	guint64 born; /* of the caches */
	Place *regexp, *unknown;
};

/* One sample's progress. */
typedef struct {
	V8Reader *reader;
	const RuntimeSample *sample;
	RuntimeStack *stack;
	/* The guess that owns the leaf's code, and the leaf's return address if it has no frame. */
	Place *guess;
	guint64 guess_identity, return_address;
	guint32 return_print;
	gboolean has_return, follows_wasm;
	GArray *notes; /* of struct v8_frame, or NULL */
	guint next_note;
} StackReading;

V8Reader *v8_reader_new(const V8Subject *subject, const V8Layout *layout, gsize budget)
{
	V8Reader *reader = g_new0(V8Reader, 1);

	reader->subject = *subject;
	reader->budget = budget;
	snapshot_init(&reader->heap.snapshot, &reader->subject.memory);
	reader->heap.layout = *layout;
	reader->regexp = place_new(
		&(PlaceFrame){"(regexp)", NULL, 0, FRAME_JAVASCRIPT, FRAME_COMPILED, 0}, 1);
	reader->unknown = place_new(&(PlaceFrame){"[unknown]", NULL, 0, FRAME_JAVASCRIPT, 0, 0}, 1);
	return reader;
}

void v8_reader_free(V8Reader *reader)
{
	if (!reader)
		return;
	v8_codes_free(reader->codes);
	v8_functions_free(reader->functions);
	v8_maps_free(reader->subject.maps);
	place_unref(reader->regexp);
	place_unref(reader->unknown);
	g_free(reader);
}

gsize v8_reader_size(const V8Reader *reader)
{
	return reader->functions
		       ? v8_functions_size(reader->functions) + v8_codes_size(reader->codes)
		       : 0;
}

static void drop_caches(V8Reader *reader)
{
	g_clear_pointer(&reader->codes, v8_codes_free);
	g_clear_pointer(&reader->functions, v8_functions_free);
}

void v8_reader_shed(V8Reader *reader, guint64 time, gboolean must)
{
	if (must || time > reader->born + MIN_AGE)
		drop_caches(reader);
}

static void renew_caches(V8Reader *reader, guint64 time)
{
	gsize size = reader->functions ? v8_functions_size(reader->functions) : 0;

	if (size > reader->budget || time > reader->born + MAX_AGE)
		v8_reader_shed(reader, time, size > YOUNG_FACTOR * reader->budget);
	if (!reader->functions) {
		reader->functions = v8_functions_new(&reader->heap, reader->subject.maps);
		v8_maps_age(reader->subject.maps);
		reader->born = time;
	}
	if (!reader->codes || v8_codes_size(reader->codes) > reader->budget) {
		v8_codes_free(reader->codes);
		reader->codes = v8_codes_new(&reader->heap, reader->functions);
	}
}

static V8Region region_of(const StackReading *reading, guint64 address)
{
	const V8Subject *subject = &reading->reader->subject;

	return subject->region(subject->memory.context, address, reading->sample->time);
}

static void add_place(const StackReading *reading, Place *place)
{
	reading->stack->unnamed += !place;
	runtime_stack_add_place(reading->stack, place ?: reading->reader->unknown, PLUMBING_NO);
}

/* Whether the frame is the interpreter's, and is running this function. */
static gboolean runs_bytecode(V8Reader *reader, V8Function *function, const struct v8_frame *frame)
{
	if (frame->bytecode && frame->bytecode != (guint32)function->bytecode)
		v8_function_refresh(reader->functions, function);
	return frame->bytecode && frame->bytecode == (guint32)function->bytecode;
}

/* NULL if the function cannot be named. */
static Place *find_place(const StackReading *reading, guint64 address, V8Region region,
			 const struct v8_frame *frame)
{
	V8Reader *reader = reading->reader;
	guint32 tid = reading->sample->tid;
	Place *place = NULL;
	V8CodeAnswer answer = region == V8_GENERATED
				      ? v8_code_place(reader->codes, tid, address, frame, &place)
				      : V8_CODE_INTERPRETER;

	if (answer == V8_CODE_FOUND)
		return place;

	V8Function *function =
		v8_function(reader->functions, (V8Key){frame->identity, tid}, frame->shared);

	if (!function)
		return NULL;
	/* Code made for a running loop keeps the interpreter's slots, as they were. */
	if (runs_bytecode(reader, function, frame) && answer == V8_CODE_INTERPRETER)
		return v8_function_place(
			reader->codes, function,
			(gint64)frame->offset + 1 - reader->heap.layout.bytecode_start, FALSE);
	/* Only its code or its bytecode can show that a function read late is the one sampled. */
	if (frame->flags & V8_LATE && frame->bytecode != (guint32)function->bytecode)
		return NULL;
	return v8_function_place(reader->codes, function, -1, answer == V8_CODE_UNKNOWN);
}

static void add_function(StackReading *reading, guint64 address, const struct v8_frame *frame)
{
	V8Region region = region_of(reading, address);

	reading->follows_wasm = FALSE;
	if (region == V8_IN_FILE && !(frame->flags & V8_UNSURE))
		runtime_stack_add_address(reading->stack, address,
					  frame->bytecode ? PLUMBING_YES : PLUMBING_BY_NAME);
	add_place(reading, find_place(reading, address, region, frame));
}

static Place *find_wasm(const StackReading *reading, guint64 address, guint32 print,
			gboolean *has_frame)
{
	return region_of(reading, address) == V8_GENERATED
		       ? v8_wasm_place(reading->reader->codes, address, print,
				       reading->sample->time, has_frame)
		       : NULL;
}

static void hide_callee_if_unnamed(const StackReading *reading)
{
	GArray *frames = reading->stack->frames;
	StackFrame *callee =
		frames->len ? &g_array_index(frames, StackFrame, frames->len - 1) : NULL;

	if (callee && callee->address && region_of(reading, callee->address) == V8_GENERATED)
		callee->plumbing = PLUMBING_IF_UNNAMED;
}

/* Unnamed code that calls WebAssembly, or is called by it, is a wrapper, which is plumbing. */
static void add_untyped(StackReading *reading, guint64 address, const struct v8_frame *frame)
{
	gboolean has_frame;
	guint length;
	Place *wasm = find_wasm(reading, address, frame->print, &has_frame);

	if (wasm)
		hide_callee_if_unnamed(reading);
	if (wasm)
		runtime_stack_add_place(reading->stack, wasm,
					place_frames(wasm, &length)->kind == FRAME_JIT
						? PLUMBING_YES
						: PLUMBING_NO);
	else if (!(frame->flags & V8_UNSURE) || region_of(reading, address) != V8_UNMAPPED)
		runtime_stack_add_address(reading->stack, address,
					  reading->follows_wasm ? PLUMBING_IF_UNNAMED
								: PLUMBING_BY_NAME);
	reading->follows_wasm = wasm != NULL;
}

/* Optimized WebAssembly builds a frame only on the paths that call something. */
static Place *frameless_wasm(StackReading *reading, guint64 address, guint32 print)
{
	gboolean has_frame = TRUE;
	Place *wasm = reading->has_return ? find_wasm(reading, address, print, &has_frame) : NULL;

	if (!wasm || has_frame)
		return NULL;
	/* A link register also holds the place of a call that has returned. */
	if (HOST_MACHINE == EM_AARCH64 &&
	    wasm == find_wasm(reading, reading->return_address, reading->return_print, &has_frame))
		return NULL;
	reading->follows_wasm = TRUE;
	return place_ref(wasm);
}

/* Adds a leaf that has no frame, if a guess has shown one. FALSE if that leaves nothing to add. */
static gboolean settle_leaf(StackReading *reading, guint64 *address, struct v8_frame *frame)
{
	Place *guess =
		g_steal_pointer(&reading->guess) ?: frameless_wasm(reading, *address, frame->print);

	reading->has_return = FALSE;
	if (!guess)
		return TRUE;
	add_place(reading, guess);
	place_unref(guess);
	if (frame->kind == V8_FRAMELESS ||
	    (frame->kind == V8_FUNCTION && frame->identity == reading->guess_identity))
		return FALSE;
	*address = reading->return_address;
	frame->print = reading->return_print;
	frame->flags |= V8_UNSURE;
	return TRUE;
}

static void try_guess(StackReading *reading, guint64 address, const struct v8_frame *frame)
{
	Place *place;

	if (!reading->guess && v8_code_place(reading->reader->codes, reading->sample->tid, address,
					     frame, &place) == V8_CODE_FOUND) {
		reading->guess = place_ref(place);
		reading->guess_identity = frame->identity;
	}
}

/* Gives a frame that was reached late the function that the kernel saw in it. */
static void apply_note(StackReading *reading, struct v8_frame *frame)
{
	for (guint i = reading->next_note; reading->notes && i < reading->notes->len; i++) {
		const struct v8_frame *note = &g_array_index(reading->notes, struct v8_frame, i);

		if (note->slot != frame->slot)
			continue;
		frame->shared = note->shared;
		frame->identity = note->identity;
		frame->kind = V8_FUNCTION;
		frame->flags &= ~V8_LATE;
		reading->next_note = i + 1;
		return;
	}
}

static void read_frame(StackReading *reading, guint64 address, struct v8_frame frame)
{
	if (frame.kind == V8_FUNCTION || frame.kind == V8_LOST || frame.kind == V8_UNTYPED)
		apply_note(reading, &frame);
	if (frame.kind == V8_NOTE) {
		reading->notes = reading->notes ?: g_array_new(FALSE, FALSE, sizeof(frame));
		g_array_append_val(reading->notes, frame);
	} else if (frame.kind == V8_GUESS) {
		try_guess(reading, address, &frame);
	} else if (frame.kind == V8_RETURN) {
		reading->return_address = address;
		reading->return_print = frame.print;
		reading->has_return = TRUE;
	} else if (!settle_leaf(reading, &address, &frame)) {
		return;
	} else if (frame.kind == V8_FUNCTION) {
		add_function(reading, address, &frame);
	} else if (frame.kind == V8_REGEXP || frame.kind == V8_LOST) {
		add_place(reading, frame.kind == V8_REGEXP ? reading->reader->regexp : NULL);
	} else {
		add_untyped(reading, address, &frame);
	}
}

void v8_reader_read(V8Reader *reader, const RuntimeSample *sample, RuntimeStack *stack)
{
	StackReading reading = {.reader = reader, .sample = sample, .stack = stack};

	renew_caches(reader, sample->time);
	for (guint i = 0; i < sample->frame_count; i++) {
		const __u64 *words = sample->frames[i].words;
		struct v8_frame frame;

		if (sample->frames[i].owner != RUNTIME_V8 ||
		    word_span(*words) != 1 + V8_FRAME_WORDS) {
			runtime_stack_keep(stack, &sample->frames[i]);
			continue;
		}
		memcpy(&frame, words + 1, sizeof(frame));
		read_frame(&reading, WORD_VALUE(*words), frame);
	}
	/* Those of a walk that has yet to be finished. */
	for (guint i = reading.next_note; reading.notes && i < reading.notes->len; i++) {
		const struct v8_frame *note = &g_array_index(reading.notes, struct v8_frame, i);

		v8_function(reader->functions, (V8Key){note->identity, sample->tid}, note->shared);
	}
	snapshot_clear(&reader->heap.snapshot);
	g_clear_pointer(&reading.guess, place_unref);
	g_clear_pointer(&reading.notes, g_array_unref);
}
