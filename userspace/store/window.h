/* One window of samples as the bytes that a file keeps, and back. docs/history.md has the layout.
 */
#pragma once

#include "store/dictionary.h"

#define WINDOW_MAX_SAMPLES (1 << 22)
#define WINDOW_MAX_EVENTS 64
#define WINDOW_MAX_PASSES 16

/* A window's blobs, apart so that a query reads only those that it needs. */
typedef enum {
	PART_THREADS, /* this and the next are what it adds to the dictionary */
	PART_STACKS,
	PART_SAMPLES,
	PART_TIMES,	 /* in format 1, these are among the samples */
	PART_ATTRIBUTES, /* absent if no sample has any */
	PART_COUNT
} WindowPart;

#define PART_BIT(part) (1U << (part))
#define PARTS_OF_DICTIONARY (PART_BIT(PART_THREADS) | PART_BIT(PART_STACKS))
#define PARTS_ALL (PART_BIT(PART_COUNT) - 1)

/* A row of a file. It owns its blobs. */
typedef struct {
	guint64 number;
	gint64 earliest, latest; /* wall times that hold the span, and every sample and wait */
	gint64 end;		 /* of the span */
	guint32 sample_count;
	GBytes *parts[PART_COUNT];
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

/* In the order in which their blobs hold them. A new column goes at the end of its blob. */
enum {
	COLUMN_THREAD,
	COLUMN_STACK,
	COLUMN_EVENT,
	COLUMN_CPU,
	COLUMN_WEIGHT,
	COLUMN_REPEATS,
	COLUMN_COUNTERS,
	/* PART_TIMES */
	COLUMN_TICKS = COLUMN_COUNTERS + EVENT_MAX_COUNTERS,
	COLUMN_JITTER,
	COLUMN_OFFSET,
	COLUMN_DURATION,
	/* PART_ATTRIBUTES */
	COLUMN_ATTRIBUTES,
	COLUMN_COUNT
};

/* In COLUMN_DURATION, for a wait that weighs what it lasted. A higher code is a duration plus 1. */
#define DURATION_AS_WEIGHT 1

/* An event's numbers, in their order. */
enum {
	EVENT_FIELD_PERIOD,
	EVENT_FIELD_PRECISE,
	EVENT_FIELD_IS_GAUGE, /* since format 2 */
	EVENT_FIELD_COUNT
};

/* When each timer last fired. The next sample is expected a whole number of periods later. */
#define WINDOW_TIMERS 1024

static inline guint window_timer(const Sample *sample)
{
	return (sample->cpu + sample->event * 257) % WINDOW_TIMERS;
}

/* A window being read. It points into the bytes that it was opened on. */
typedef struct {
	ProfileSpan span;
	gint64 earliest; /* the wall time of each sample, if times are not read */
	guint event_count, pass_count;
	Event events[WINDOW_MAX_EVENTS];
	Pass passes[WINDOW_MAX_PASSES];
	Cursor comments; /* strings, to its end */
	guint32 length, next;
	Column columns[COLUMN_COUNT];
	gboolean is_timed;
	Cursor attributes; /* not yet read */
	guint64 offset, timers[WINDOW_TIMERS];
} Window;

/*
 * Takes a row's unpacked blobs, of which it needs PART_SAMPLES. Times cost most, and are read only
 * if `timed`. FALSE means damage, here and below.
 */
gboolean window_open(Window *window, const PackedWindow *row, guint version, gboolean timed);

/* Reads the attributes into `sets`, which is new. Until then, samples have none. */
gboolean window_read_attributes(Window *window, LabelSets *sets);

/* Reads the next of `length` samples. Its stack and attributes are stored numbers, not checked. */
gboolean window_next(Window *window, const Dictionary *dictionary, Sample *sample,
		     guint64 counters[EVENT_MAX_COUNTERS]);
