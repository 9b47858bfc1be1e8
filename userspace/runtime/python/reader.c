#include "runtime/python/reader.h"

#include "base/clock.h"
#include "runtime/python/code.h"
#include "runtime/python/sleeper.h"

#define CACHE_BUDGET (8 << 20)
/* The cache outlives processes, and each new one has its code at new addresses. */
#define CACHE_AGE (120 * SECOND)

/* A Python frame. Both kinds of frame are listed leaf first. */
typedef struct {
	Place *place;
	guint64 anchor; /* an address in the native frame that evaluates it, or 0 */
} Call;

typedef struct {
	guint64 address;  /* 0 for a trampoline */
	guint64 sp, size; /* the latter is 0 for the last frame */
	gboolean is_loop;
} Native;

void *python_shared_new(void)
{
	PythonShared *shared = g_new0(PythonShared, 1);

	name_cache_init(&shared->cache, CACHE_BUDGET);
	shared->unknown = place_new(&(PlaceFrame){.name = "[unknown]", .kind = FRAME_PYTHON}, 1);
	shared->trampoline = place_new(&(PlaceFrame){.name = "[trampoline]", .kind = FRAME_JIT}, 1);
	shared->calls = g_array_new(FALSE, FALSE, sizeof(Call));
	shared->natives = g_array_new(FALSE, FALSE, sizeof(Native));
	return shared;
}

void python_shared_free(void *data)
{
	PythonShared *shared = data;

	name_cache_clear(&shared->cache);
	place_unref(shared->unknown);
	place_unref(shared->trampoline);
	g_array_unref(shared->calls);
	g_array_unref(shared->natives);
	g_free(shared);
}

static void add_call(PythonReader *reader, const __u64 *words, const struct python_names *names)
{
	PythonShared *shared = reader->shared;
	PythonFrame frame = {words[1], words[2], (gint32)words[0], names};
	Place *place = python_place_of(&shared->cache, &reader->layout, &reader->memory, &frame);

	g_array_append_vals(shared->calls, &(Call){place ?: shared->unknown, 0}, 1);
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
			g_array_index(calls, Call, anchored).anchor = PYTHON_VALUE(*words);
	}
	/* A sample from before the kernel knew of the interpreter is a native one. */
	return !count;
}

static gboolean range_holds(PythonRange range, guint64 address)
{
	return address - range.start < range.size;
}

static void list_natives(PythonReader *reader, const RuntimeSample *sample)
{
	GArray *natives = g_array_set_size(reader->shared->natives, 0);

	for (guint i = 0; i < sample->word_count; i += word_span(sample->words[i])) {
		guint64 word = sample->words[i], address = WORD_TAG(word) ? 0 : word;

		if (WORD_TAG(word) != TAG_SP) {
			Native native = {address, .is_loop = range_holds(reader->loop, address)};

			g_array_append_val(natives, native);
		} else if (natives->len) {
			Native *last = &g_array_index(natives, Native, natives->len - 1);

			last->sp = WORD_VALUE(word);
			if (natives->len > 1 && last[-1].sp && last[-1].sp < last->sp)
				last[-1].size = last->sp - last[-1].sp;
		}
	}
}

static gboolean is_call_site(const PythonReader *reader, guint64 address)
{
	for (guint i = 0; i < MIN(reader->call_site_count, PYTHON_CALL_SITES); i++)
		if (reader->call_sites[i] == address)
			return TRUE;
	return FALSE;
}

/*
 * The compiler moves the loop's rarer paths elsewhere, and a stripped file does not say where. They
 * are known by the size of their frame, and by who called them.
 */
static guint find_loops(PythonReader *reader, Native *natives, guint length)
{
	guint count = 0;

	for (guint i = 1; i + 1 < length; i++) {
		if (!natives[i].is_loop)
			continue;
		reader->loop_frame_size = natives[i].size;
		if (!is_call_site(reader, natives[i + 1].address))
			reader->call_sites[reader->call_site_count++ % PYTHON_CALL_SITES] =
				natives[i + 1].address;
	}
	for (guint i = 0; i < length; i++) {
		natives[i].is_loop |= i + 1 < length &&
				      natives[i].size == reader->loop_frame_size &&
				      range_holds(reader->code, natives[i].address) &&
				      is_call_site(reader, natives[i + 1].address);
		count += natives[i].is_loop;
	}
	return count;
}

/* Before 3.11 nothing ties a frame to the C stack, but each has one call of the loop. */
static void anchor_by_count(PythonReader *reader, gboolean is_whole)
{
	GArray *calls = reader->shared->calls, *natives = reader->shared->natives;
	guint loops = find_loops(reader, (Native *)natives->data, natives->len), next = 0;
	/* The innermost loop may have yet to link its frame, or be done with it. */
	gboolean skips = is_whole && loops == calls->len + 1;
	guint surplus = is_whole && loops < calls->len ? calls->len - loops : 0;

	for (guint i = 0; i < natives->len; i++) {
		const Native *native = &g_array_index(natives, Native, i);

		if (!native->is_loop)
			continue;
		for (guint n = skips ? 0 : 1 + surplus; n && next < calls->len; n--)
			g_array_index(calls, Call, next++).anchor = native->sp;
		skips = FALSE;
		surplus = 0;
	}
}

static gboolean evaluates(const Native *native, const Call *call)
{
	return call->anchor ? call->anchor - native->sp < native->size : native->is_loop;
}

static void emit_call(const PythonShared *shared, guint index, RuntimeStack *stack)
{
	Place *place = g_array_index(shared->calls, Call, index).place;

	stack->unnamed += place == shared->unknown;
	stack->add_place(stack, place, PLUMBING_NO);
}

/* `below` is how many Python frames lie nearer the leaf. */
static Plumbing plumbing_of(const PythonReader *reader, const Native *native, guint below)
{
	guint count = reader->shared->calls->len;

	if (!count || !range_holds(reader->code, native->address))
		return PLUMBING_NO;
	if (native->is_loop ||
	    (below < count &&
	     evaluates(native, &g_array_index(reader->shared->calls, Call, below))))
		return PLUMBING_YES;
	/* Between two Python frames, a stripped interpreter's addresses would tell nothing. */
	return below && below < count ? PLUMBING_IF_UNNAMED : PLUMBING_BY_NAME;
}

static void merge(const PythonReader *reader, gboolean has_all_calls, RuntimeStack *stack)
{
	const PythonShared *shared = reader->shared;
	const GArray *calls = shared->calls;
	guint next = 0;

	for (guint i = 0; i < shared->natives->len; i++) {
		const Native *native = &g_array_index(shared->natives, Native, i);

		/* Once its process has gone, a trampoline is known only by what it calls. */
		if (native->address &&
		    !(i && native[-1].is_loop && !range_holds(reader->code, native->address)))
			stack->add_address(stack, native->address,
					   plumbing_of(reader, native, next));
		else
			stack->add_place(stack, shared->trampoline, PLUMBING_YES);
		while (next < calls->len && evaluates(native, &g_array_index(calls, Call, next)))
			emit_call(shared, next++, stack);
		/* What lies beyond a gap would pass for the caller. */
		if (!has_all_calls && next == calls->len && (next || native->is_loop)) {
			stack->is_whole = FALSE;
			return;
		}
	}
	stack->is_whole &= next == calls->len;
	while (next < calls->len)
		emit_call(shared, next++, stack);
}

/* NULL unless the sample is of a thread that runs Python code, and has been asleep ever since. */
static GArray *read_sleeper(const PythonReader *reader, const RuntimeSample *sample)
{
	const GArray *natives = reader->shared->natives;

	for (guint i = 0; sample->is_asleep && !sample->side_count && i < natives->len; i++) {
		const Native *native = &g_array_index(natives, Native, i);

		if (!native->is_loop)
			continue;

		g_autoptr(GArray) words =
			python_sleeper_words(&reader->layout.walker, &reader->memory, native->sp);

		return sample->is_asleep(sample) ? g_steal_pointer(&words) : NULL;
	}
	return NULL;
}

void python_reader_read(PythonReader *reader, const RuntimeSample *sample, RuntimeStack *stack)
{
	name_cache_trim(&reader->shared->cache);
	name_cache_age(&reader->shared->cache, sample->time, CACHE_AGE);
	list_natives(reader, sample);

	g_autoptr(GArray) late = read_sleeper(reader, sample);
	gboolean has_all_calls = late ? list_calls(reader, (const __u64 *)late->data, late->len)
				      : list_calls(reader, sample->side, sample->side_count);

	if (reader->layout.walker.style == PYTHON_CALL_EACH)
		anchor_by_count(reader, stack->is_whole && has_all_calls);
	merge(reader, has_all_calls, stack);
}
