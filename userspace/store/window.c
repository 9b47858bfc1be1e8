#include "store/window.h"

#include "base/clock.h"

/* Paired clock readings differ by less than this unless the clock was set. */
#define CLOCK_STEP (10 * MILLISECOND)

void packed_window_clear(PackedWindow *packed)
{
	for (guint i = 0; i < PART_COUNT; i++)
		g_clear_pointer(&packed->parts[i], g_bytes_unref);
}

gboolean passes_differ(const Pass *one, const Pass *other)
{
	return one->offset - other->offset + CLOCK_STEP > 2 * CLOCK_STEP;
}

static void read_passes(Window *window, Cursor *cursor)
{
	window->pass_count = blob_read_below(cursor, WINDOW_MAX_PASSES + 1);
	for (Pass *pass = window->passes; pass < window->passes + window->pass_count; pass++) {
		pass->from = (gint64)(window->span.start + unzigzag(cursor_uleb(cursor)));
		pass->to = (gint64)(pass->from + cursor_uleb(cursor));
		pass->offset = cursor_uleb(cursor);
	}
}

static Event read_event(Cursor *cursor, guint version)
{
	Event event = {.name = cursor_string(cursor)};
	guint64 fields[EVENT_FIELD_COUNT] = {0};

	event.type = cursor_string(cursor);
	event.unit = cursor_string(cursor);
	blob_read_fields(cursor, version == 1 ? EVENT_FIELD_IS_GAUGE : cursor_uleb(cursor), fields,
			 EVENT_FIELD_COUNT);
	event.period = (gint64)fields[EVENT_FIELD_PERIOD];
	event.precise = fields[EVENT_FIELD_PRECISE];
	event.is_gauge = fields[EVENT_FIELD_IS_GAUGE] != 0;
	event.counter_count = blob_read_below(cursor, EVENT_MAX_COUNTERS + 1);
	for (guint n = 0; n < event.counter_count; n++)
		event.counters[n] = cursor_string(cursor);
	return event;
}

static void read_columns(Window *window, Cursor *cursor, guint first, guint end)
{
	for (guint i = first; i < end; i++)
		window->columns[i] = column_read(cursor, window->length);
}

/* Columns that an older writer lacked are all zeros, and those of a newer one are passed over. */
static gboolean read_counted_columns(Window *window, Cursor *cursor, guint first, guint end)
{
	guint64 count = cursor_uleb(cursor);

	read_columns(window, cursor, first, first + MIN(count, end - first));
	return !cursor->failed;
}

static void start_timers(Window *window, guint64 time)
{
	window->offset = window->pass_count ? window->passes[0].offset : 0;
	for (guint i = 0; window->is_timed && i < WINDOW_TIMERS; i++)
		window->timers[i] = time;
}

static gboolean read_columns_of_format_1(Window *window, Cursor *cursor)
{
	start_timers(window, cursor_uleb(cursor));
	read_columns(window, cursor, COLUMN_THREAD, COLUMN_WEIGHT);
	read_columns(window, cursor, COLUMN_TICKS, COLUMN_DURATION);
	read_columns(window, cursor, COLUMN_WEIGHT, COLUMN_TICKS);
	return !cursor->failed;
}

gboolean window_open(Window *window, const PackedWindow *row, guint version, gboolean timed)
{
	Cursor cursor = blob_cursor(row->parts[PART_SAMPLES]);
	Cursor times = blob_cursor(row->parts[PART_TIMES]);
	gint64 end;

	window->span.start = (gint64)cursor_uleb(&cursor);
	window->span.duration = (gint64)cursor_uleb(&cursor);
	window->event_count = blob_read_below(&cursor, WINDOW_MAX_EVENTS + 1);
	for (guint i = 0; i < window->event_count; i++)
		window->events[i] = read_event(&cursor, version);
	read_passes(window, &cursor);

	guint64 comments_size = cursor_uleb(&cursor);

	window->comments = cursor_slice(&cursor, comments_size);
	window->length = blob_read_below(&cursor, WINDOW_MAX_SAMPLES + 1);
	window->next = 0;
	window->earliest = row->earliest;
	window->is_timed = timed;
	window->attributes = blob_cursor(row->parts[PART_ATTRIBUTES]);
	memset(window->columns, 0, sizeof(window->columns));
	if (__builtin_add_overflow(window->span.start, window->span.duration, &end))
		return FALSE;
	if (version == 1)
		return read_columns_of_format_1(window, &cursor);
	start_timers(window, cursor_uleb(&times));
	return read_counted_columns(window, &cursor, COLUMN_THREAD, COLUMN_TICKS) &&
	       (!timed || read_counted_columns(window, &times, COLUMN_TICKS, COLUMN_ATTRIBUTES));
}

gboolean window_read_attributes(Window *window, LabelSets *sets)
{
	label_sets_read(sets, &window->attributes, &(guint32){0});
	return read_counted_columns(window, &window->attributes, COLUMN_ATTRIBUTES, COLUMN_COUNT);
}

gboolean window_next(Window *window, const Dictionary *dictionary, Sample *sample,
		     guint64 counters[EVENT_MAX_COUNTERS])
{
	const Column *columns = window->columns;
	guint32 i = window->next++;
	guint64 number = column_at(&columns[COLUMN_THREAD], i);
	guint64 index = column_at(&columns[COLUMN_EVENT], i);

	if (number >= dictionary->threads->len || index >= window->event_count)
		return FALSE;

	const StoredThread *thread = &g_array_index(dictionary->threads, StoredThread, number);
	const Event *event = &window->events[index];

	*sample = (Sample){
		.stack = column_at(&columns[COLUMN_STACK], i),
		.labels = thread->labels,
		.pid = thread->pid,
		.tid = thread->tid,
		.event = index,
		.attributes = column_at(&columns[COLUMN_ATTRIBUTES], i),
		.wall = window->earliest,
		.cpu = column_at(&columns[COLUMN_CPU], i),
		.weight = (gint64)(event->period + unzigzag(column_at(&columns[COLUMN_WEIGHT], i))),
		.count = column_at(&columns[COLUMN_REPEATS], i) + 1,
	};
	for (guint n = 0; n < event->counter_count; n++)
		counters[n] = column_at(&columns[COLUMN_COUNTERS + n], i);
	if (!window->is_timed)
		return TRUE;

	guint64 *timer = &window->timers[window_timer(sample)];
	guint64 duration = column_at(&columns[COLUMN_DURATION], i);

	*timer += unzigzag(column_at(&columns[COLUMN_TICKS], i)) * event->period +
		  unzigzag(column_at(&columns[COLUMN_JITTER], i));
	window->offset += unzigzag(column_at(&columns[COLUMN_OFFSET], i));
	sample->time = *timer;
	sample->wall = (gint64)(*timer + window->offset);
	sample->duration =
		duration == DURATION_AS_WEIGHT ? (guint64)sample->weight : duration - !!duration;
	return TRUE;
}
