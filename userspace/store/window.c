#include "store/window.h"

#include "base/clock.h"

/* Paired clock readings differ by less than this unless the clock was set. */
#define CLOCK_STEP (10 * MILLISECOND)

void packed_window_clear(PackedWindow *packed)
{
	g_clear_pointer(&packed->threads, g_bytes_unref);
	g_clear_pointer(&packed->stacks, g_bytes_unref);
	g_clear_pointer(&packed->samples, g_bytes_unref);
}

gboolean passes_differ(const Pass *one, const Pass *other)
{
	return one->offset - other->offset + CLOCK_STEP > 2 * CLOCK_STEP;
}

static gint64 span_end(ProfileSpan span)
{
	return (gint64)((guint64)span.start + span.duration);
}

/* Also widens the row's bounds to hold every sample. */
static void put_passes(const Profile *window, PackedWindow *packed, BlobWriter *blob)
{
	Pass passes[WINDOW_MAX_PASSES];
	guint count = 0;

	for (guint32 i = 0; i < profile_sample_count(window); i++) {
		const Sample *sample = profile_sample(window, i);
		Pass own = {sample->wall, sample->wall, (guint64)sample->wall - sample->time};
		guint n = 0;

		while (n < count && n < WINDOW_MAX_PASSES - 1 && passes_differ(&passes[n], &own))
			n++;
		if (n == count)
			passes[count++] = own;
		passes[n].from = MIN(passes[n].from, sample->wall);
		passes[n].to = MAX(passes[n].to, sample->wall);
		packed->earliest = MIN(packed->earliest, sample->wall);
		packed->latest = MAX(packed->latest, sample->wall);
	}
	blob_put(blob, count);
	for (const Pass *pass = passes; pass < passes + count; pass++) {
		blob_put(blob, zigzag((guint64)pass->from - profile_span(window).start));
		blob_put(blob, (guint64)pass->to - pass->from);
		blob_put(blob, pass->offset);
	}
}

static void read_passes(Window *window, Cursor *cursor)
{
	guint64 count = cursor_uleb(cursor);

	if (count > WINDOW_MAX_PASSES)
		cursor_fail(cursor);
	window->pass_count = cursor->failed ? 0 : count;
	for (Pass *pass = window->passes; pass < window->passes + window->pass_count; pass++) {
		pass->from = (gint64)(window->span.start + unzigzag(cursor_uleb(cursor)));
		pass->to = (gint64)(pass->from + cursor_uleb(cursor));
		pass->offset = cursor_uleb(cursor);
	}
}

static void put_events(const Profile *window, BlobWriter *blob)
{
	blob_put(blob, profile_event_count(window));
	for (guint32 i = 0; i < profile_event_count(window); i++) {
		const Event *event = profile_event(window, i);

		blob_put_string(blob, event->name);
		blob_put_string(blob, event->type);
		blob_put_string(blob, event->unit);
		blob_put(blob, event->period);
		blob_put(blob, event->precise);
		blob_put(blob, event->counter_count);
		for (guint n = 0; n < event->counter_count; n++)
			blob_put_string(blob, event->counters[n]);
	}
}

static void read_events(Window *window, Cursor *cursor)
{
	guint64 count = cursor_uleb(cursor);

	if (count > WINDOW_MAX_EVENTS)
		cursor_fail(cursor);
	window->event_count = cursor->failed ? 0 : count;
	for (Event *event = window->events; event < window->events + window->event_count; event++) {
		*event = (Event){.name = cursor_string(cursor)};
		event->type = cursor_string(cursor);
		event->unit = cursor_string(cursor);
		event->period = (gint64)cursor_uleb(cursor);
		event->precise = cursor_uleb(cursor);
		event->counter_count = cursor_uleb(cursor);
		if (event->counter_count > EVENT_MAX_COUNTERS)
			cursor_fail(cursor);
		for (guint n = 0; n < event->counter_count && !cursor->failed; n++)
			event->counters[n] = cursor_string(cursor);
	}
}

static void put_comments(const Profile *window, BlobWriter *blob)
{
	const char *const *comments = profile_comments(window);
	gsize size = 0;

	for (guint i = 0; comments && comments[i]; i++)
		size += strlen(comments[i]) + 1;
	blob_put(blob, size);
	for (guint i = 0; comments && comments[i]; i++)
		blob_put_string(blob, comments[i]);
}

static guint64 *timer_of(guint64 *timers, const Sample *sample)
{
	return &timers[(sample->cpu + sample->event * 257) % WINDOW_TIMERS];
}

static void start_timers(guint64 *timers, guint64 time)
{
	for (guint i = 0; i < WINDOW_TIMERS; i++)
		timers[i] = time;
}

/* Splits the time since each sample's timer last fired into whole periods and the rest. */
static void split_times(const Profile *window, guint64 base, guint64 *ticks, guint64 *jitter)
{
	guint64 timers[WINDOW_TIMERS];
	gint64 periods[WINDOW_MAX_EVENTS] = {0};

	for (guint32 i = 0; i < profile_event_count(window); i++)
		if (g_str_equal(profile_event(window, i)->unit, "nanoseconds"))
			periods[i] = profile_event(window, i)->period;
	start_timers(timers, base);
	for (guint32 i = 0; i < profile_sample_count(window); i++) {
		const Sample *sample = profile_sample(window, i);
		guint64 *timer = timer_of(timers, sample), elapsed = sample->time - *timer;
		gint64 period = periods[sample->event];
		guint64 whole = period > 0 ? (gint64)(elapsed + period / 2) / period : 0;

		ticks[i] = zigzag(whole);
		jitter[i] = zigzag(elapsed - whole * period);
		*timer = sample->time;
	}
}

/* The value of a column that depends on no more than the sample before. */
static guint64 plain_value(const Profile *window, guint32 index, guint column)
{
	const Sample *sample = profile_sample(window, index), *before = sample - (index > 0);
	const Event *event = profile_event(window, sample->event);

	switch (column) {
	case COLUMN_EVENT:
		return sample->event;
	case COLUMN_CPU:
		return sample->cpu;
	case COLUMN_OFFSET:
		return zigzag((sample->wall - sample->time) - (before->wall - before->time));
	case COLUMN_WEIGHT:
		return zigzag((guint64)sample->weight - event->period);
	case COLUMN_REPEATS:
		return (guint32)(sample->count - 1);
	default:
		column -= COLUMN_COUNTERS;
		return column < event->counter_count ? profile_counters(window, sample)[column] : 0;
	}
}

static void put_plain_columns(const Profile *window, guint first, guint end, guint64 *values,
			      BlobWriter *blob)
{
	guint32 length = profile_sample_count(window);

	for (guint column = first; column < end; column++) {
		for (guint32 i = 0; i < length; i++)
			values[i] = plain_value(window, i, column);
		blob_put_column(blob, values, length);
	}
}

gboolean window_pack(const Profile *window, DictionaryWriter *dictionary, PackedWindow *packed)
{
	guint32 length = profile_sample_count(window);
	ProfileSpan span = profile_span(window);

	if (length > WINDOW_MAX_SAMPLES || profile_event_count(window) > WINDOW_MAX_EVENTS)
		return FALSE;

	g_autoptr(BlobWriter) blob = blob_writer_new();
	g_autofree guint64 *one = g_new(guint64, length), *other = g_new(guint64, length);
	Sample first = length ? *profile_sample(window, 0) : (Sample){0};

	packed->earliest = span.start;
	packed->latest = packed->end = span_end(span);
	packed->sample_count = length;
	dictionary_add_threads(dictionary, window, one, blob);
	packed->threads = blob_finish(blob);
	dictionary_add_stacks(dictionary, window, other, blob);
	packed->stacks = blob_finish(blob);

	blob_put(blob, span.start);
	blob_put(blob, span.duration);
	put_events(window, blob);
	put_passes(window, packed, blob);
	put_comments(window, blob);
	blob_put(blob, length);
	blob_put(blob, first.time);
	blob_put_column(blob, one, length);
	blob_put_column(blob, other, length);
	put_plain_columns(window, COLUMN_EVENT, COLUMN_TICKS, one, blob);
	split_times(window, first.time, one, other);
	blob_put_column(blob, one, length);
	blob_put_column(blob, other, length);
	put_plain_columns(window, COLUMN_OFFSET, COLUMN_COUNT, one, blob);
	packed->samples = blob_finish(blob);
	return packed->threads && packed->stacks && packed->samples;
}

gboolean window_open(Window *window, Cursor cursor)
{
	gint64 end;

	window->span.start = (gint64)cursor_uleb(&cursor);
	window->span.duration = (gint64)cursor_uleb(&cursor);
	read_events(window, &cursor);
	read_passes(window, &cursor);

	guint64 comments_size = cursor_uleb(&cursor);

	window->comments = cursor_slice(&cursor, comments_size);

	guint64 length = cursor_uleb(&cursor);

	if (length > WINDOW_MAX_SAMPLES ||
	    __builtin_add_overflow(window->span.start, window->span.duration, &end))
		return FALSE;
	window->length = length;
	window->next = 0;
	window->offset = window->pass_count ? window->passes[0].offset : 0;
	start_timers(window->timers, cursor_uleb(&cursor));
	for (guint i = 0; i < COLUMN_COUNT; i++)
		window->columns[i] = column_read(&cursor, length);
	return !cursor.failed && !cursor_left(&cursor);
}

gboolean window_next(Window *window, const Dictionary *dictionary, gboolean timed, Sample *sample,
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
		.cpu = column_at(&columns[COLUMN_CPU], i),
		.weight = (gint64)(event->period + unzigzag(column_at(&columns[COLUMN_WEIGHT], i))),
		.count = column_at(&columns[COLUMN_REPEATS], i) + 1,
	};
	for (guint n = 0; n < event->counter_count; n++)
		counters[n] = column_at(&columns[COLUMN_COUNTERS + n], i);
	if (!timed)
		return TRUE;

	guint64 *timer = timer_of(window->timers, sample);

	*timer += unzigzag(column_at(&columns[COLUMN_TICKS], i)) * event->period +
		  unzigzag(column_at(&columns[COLUMN_JITTER], i));
	window->offset += unzigzag(column_at(&columns[COLUMN_OFFSET], i));
	sample->time = *timer;
	sample->wall = (gint64)(*timer + window->offset);
	return TRUE;
}
