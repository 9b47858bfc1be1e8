#include "store/window.h"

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
		packed->earliest = MIN(packed->earliest, sample_start(sample));
		packed->latest = MAX(packed->latest, sample->wall);
	}
	blob_put(blob, count);
	for (const Pass *pass = passes; pass < passes + count; pass++) {
		blob_put(blob, zigzag((guint64)pass->from - profile_span(window).start));
		blob_put(blob, (guint64)pass->to - pass->from);
		blob_put(blob, pass->offset);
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
		blob_put(blob, EVENT_FIELD_COUNT);
		blob_put(blob, event->period);
		blob_put(blob, event->precise);
		blob_put(blob, event->is_gauge);
		blob_put(blob, event->counter_count);
		for (guint n = 0; n < event->counter_count; n++)
			blob_put_string(blob, event->counters[n]);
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

/* Splits the time since each sample's timer last fired into whole periods and the rest. */
static void split_times(const Profile *window, guint64 base, guint64 *ticks, guint64 *jitter)
{
	guint64 timers[WINDOW_TIMERS];
	gint64 periods[WINDOW_MAX_EVENTS] = {0};

	for (guint32 i = 0; i < profile_event_count(window); i++)
		if (g_str_equal(profile_event(window, i)->unit, "nanoseconds"))
			periods[i] = profile_event(window, i)->period;
	for (guint i = 0; i < WINDOW_TIMERS; i++)
		timers[i] = base;
	for (guint32 i = 0; i < profile_sample_count(window); i++) {
		const Sample *sample = profile_sample(window, i);
		guint64 *timer = &timers[window_timer(sample)], elapsed = sample->time - *timer;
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
	case COLUMN_DURATION:
		if (!sample->duration)
			return 0;
		return sample->duration == (guint64)sample->weight
			       ? DURATION_AS_WEIGHT
			       : MIN(sample->duration, G_MAXINT64) + 1;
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

static GBytes *pack_samples(const Profile *window, const guint64 *threads, guint64 *stacks,
			    PackedWindow *packed, BlobWriter *blob)
{
	guint32 length = profile_sample_count(window);

	blob_put(blob, profile_span(window).start);
	blob_put(blob, profile_span(window).duration);
	put_events(window, blob);
	put_passes(window, packed, blob);
	put_comments(window, blob);
	blob_put(blob, length);
	blob_put(blob, COLUMN_TICKS - COLUMN_THREAD);
	blob_put_column(blob, threads, length);
	blob_put_column(blob, stacks, length);
	put_plain_columns(window, COLUMN_EVENT, COLUMN_TICKS, stacks, blob);
	return blob_finish(blob);
}

/* `one` and `other` are room for a column each. */
static GBytes *pack_times(const Profile *window, guint64 *one, guint64 *other, BlobWriter *blob)
{
	guint32 length = profile_sample_count(window);
	guint64 base = length ? profile_sample(window, 0)->time : 0;

	blob_put(blob, base);
	blob_put(blob, COLUMN_ATTRIBUTES - COLUMN_TICKS);
	split_times(window, base, one, other);
	blob_put_column(blob, one, length);
	blob_put_column(blob, other, length);
	put_plain_columns(window, COLUMN_OFFSET, COLUMN_ATTRIBUTES, one, blob);
	return blob_finish(blob);
}

/* They have a dictionary of their own, which ends with the window. FALSE if it is too large. */
static gboolean pack_attributes(const Profile *window, guint64 *numbers, BlobWriter *blob,
				GBytes **packed)
{
	g_autoptr(Profile) sets = profile_new(PROFILE_TIMED);
	g_autoptr(Merge) merge = merge_new(sets, window, NULL);

	for (guint32 i = 0; i < profile_sample_count(window); i++)
		numbers[i] = merge_labels(merge, profile_sample(window, i)->attributes);
	if (profile_labels_count(sets) == 1)
		return TRUE;
	list_put_strings(blob, sets, 1);
	list_put_label_sets(blob, sets, 1);
	blob_put(blob, COLUMN_COUNT - COLUMN_ATTRIBUTES);
	blob_put_column(blob, numbers, profile_sample_count(window));
	*packed = blob_finish(blob);
	return *packed != NULL;
}

gboolean window_pack(const Profile *window, DictionaryWriter *dictionary, PackedWindow *packed)
{
	guint32 length = profile_sample_count(window);
	GBytes **parts = packed->parts;

	if (length > WINDOW_MAX_SAMPLES || profile_event_count(window) > WINDOW_MAX_EVENTS)
		return FALSE;

	g_autoptr(BlobWriter) blob = blob_writer_new();
	g_autofree guint64 *one = g_new(guint64, length), *other = g_new(guint64, length);

	packed->earliest = profile_span(window).start;
	packed->latest = packed->end = span_end(profile_span(window));
	packed->sample_count = length;
	dictionary_add_threads(dictionary, window, one, blob);
	parts[PART_THREADS] = blob_finish(blob);
	dictionary_add_stacks(dictionary, window, other, blob);
	parts[PART_STACKS] = blob_finish(blob);
	parts[PART_SAMPLES] = pack_samples(window, one, other, packed, blob);
	parts[PART_TIMES] = pack_times(window, one, other, blob);
	return parts[PART_THREADS] && parts[PART_STACKS] && parts[PART_SAMPLES] &&
	       parts[PART_TIMES] && pack_attributes(window, one, blob, &parts[PART_ATTRIBUTES]);
}
