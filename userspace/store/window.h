/* One window of samples as the bytes that a file keeps, and back. */
#pragma once

#include "store/dictionary.h"

#define WINDOW_MAX_SAMPLES (1 << 22)
#define WINDOW_MAX_EVENTS 64
#define WINDOW_MAX_PASSES 16

/* A row of a file. It owns its blobs. */
typedef struct {
	guint64 number;
	gint64 earliest, latest; /* wall times that hold the span and every sample */
	gint64 end;		 /* of the span */
	guint32 sample_count;
	GBytes *threads, *stacks; /* what it adds to the dictionary */
	GBytes *samples;
} PackedWindow;

void packed_window_clear(PackedWindow *packed);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(PackedWindow, packed_window_clear)

/* Sets all but the number. After FALSE the window is over a limit, and the dictionary spoilt. */
gboolean window_pack(const Profile *window, DictionaryWriter *dictionary, PackedWindow *packed);

/* A stretch of wall time in which the clock was not set. */
typedef struct {
	gint64 from, to;
	guint64 offset; /* wall time less monotonic time */
} Pass;

/* Whether the clock was set between two passes. */
gboolean passes_differ(const Pass *one, const Pass *other);

enum {
	COLUMN_THREAD,
	COLUMN_STACK,
	COLUMN_EVENT,
	COLUMN_CPU,
	COLUMN_TICKS,
	COLUMN_JITTER,
	COLUMN_OFFSET,
	COLUMN_WEIGHT,
	COLUMN_REPEATS,
	COLUMN_COUNTERS,
	COLUMN_COUNT = COLUMN_COUNTERS + EVENT_MAX_COUNTERS
};

/* When each timer last fired. The next sample is expected a whole number of periods later. */
#define WINDOW_TIMERS 1024

/* A window being read. It points into the bytes that it was opened on. */
typedef struct {
	ProfileSpan span;
	guint event_count, pass_count;
	Event events[WINDOW_MAX_EVENTS];
	Pass passes[WINDOW_MAX_PASSES];
	Cursor comments; /* strings, to its end */
	guint32 length, next;
	Column columns[COLUMN_COUNT];
	guint64 offset, timers[WINDOW_TIMERS];
} Window;

/* Takes the unpacked `samples` blob. FALSE means damage. */
gboolean window_open(Window *window, Cursor cursor);

/*
 * Reads the next of `length` samples, with the dictionary's ids. FALSE means damage. Times cost
 * most, and are read only if `timed`, which must be the same for all of a window.
 */
gboolean window_next(Window *window, const Dictionary *dictionary, gboolean timed, Sample *sample,
		     guint64 counters[EVENT_MAX_COUNTERS]);
