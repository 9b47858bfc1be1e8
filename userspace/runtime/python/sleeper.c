#include "runtime/python/sleeper.h"

#include <string.h>

#include "bpf/runtime/python_frames.h"

#define MAX_STEPS 4096

typedef struct {
	struct walk walk; /* first, so that a walk is its sleeper */
	struct python_copies copies;
	const Memory *memory;
	GArray *words;
} Sleeper;

WALK_INLINE struct python_copies *python_copies(struct walk *walk)
{
	return &((Sleeper *)walk)->copies;
}

WALK_INLINE long python_copy(struct walk *walk, __u64 *copy, __u64 size, __u64 address)
{
	return !memory_read(((Sleeper *)walk)->memory, address, copy, size % PYTHON_OBJECT_SIZE);
}

WALK_INLINE __u64 python_peek(struct walk *walk, __u64 address)
{
	__u64 word;

	return python_copy(walk, &word, sizeof(word), address) ? 0 : word;
}

WALK_INLINE void python_emit(struct walk *walk, __u64 value, const __u64 *more, __u32 count)
{
	value |= (TAG_RUNTIME + count) << WORD_TAG_SHIFT;
	g_array_append_val(((Sleeper *)walk)->words, value);
	g_array_append_vals(((Sleeper *)walk)->words, more, count);
}

WALK_INLINE int python_is_full(const struct walk *walk)
{
	return ((const Sleeper *)walk)->words->len > MAX_FRAME_WORDS;
}

WALK_FUNCTION int python_report(G_GNUC_UNUSED walk_handle handle, G_GNUC_UNUSED __u64 key)
{
	return 0;
}

/*
 * A thread's descriptor lies at the top of its stack, so it is the nearest above `sp`. The first
 * thread's stack is above them all, and its state is the oldest: the last in the list.
 */
static guint64 find_thread(struct walk *walk, guint64 sp)
{
	const struct python_layout *layout = PYTHON_LAYOUT(walk);
	struct python_state *state = PYTHON_STATE(walk);
	guint64 thread = python_peek(walk, state->interpreter + layout->interpreter_threads);
	guint64 found = 0;
	__u64 *copy = python_copies(walk)->other;

	for (guint i = 0; thread; i++, thread = python_word(copy, layout->thread_next)) {
		if (i == MAX_STEPS || python_copy(walk, copy, layout->thread_size, thread))
			return 0;

		guint64 self = python_word(copy, layout->thread_id);

		if (state->self < sp || (self > sp && self <= state->self))
			state->self = self, found = thread;
	}
	return found;
}

GArray *python_sleeper_words(const struct python_layout *layout, guint64 bias, const Memory *memory,
			     guint64 sp)
{
	Sleeper sleeper = {.memory = memory, .words = g_array_new(FALSE, FALSE, sizeof(__u64))};
	struct walk *walk = &sleeper.walk;
	struct python_state *state = PYTHON_STATE(walk);

	memcpy(walk->runtime.layout, layout, sizeof(*layout));
	walk->runtime.bias = bias;
	state->interpreter = python_peek(walk, bias + layout->first_interpreter);
	/* With several interpreters, a thread may be missing from the list that is searched. */
	if (python_peek(walk, state->interpreter + layout->interpreter_next))
		return sleeper.words;

	int stop = python_try_thread(walk, find_thread(walk, sp));

	for (guint i = 0; i < MAX_STEPS && stop == WALK_GOING && state->frame; i++)
		stop = python_follow(walk, walk);
	python_emit(walk, python_end_word(walk, stop == WALK_GOING && !state->frame), NULL, 0);
	return sleeper.words;
}
