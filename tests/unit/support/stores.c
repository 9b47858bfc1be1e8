#include "stores.h"

#include <unistd.h>

#define PERIOD (SECOND / 19)

static StringId numbered(Profile *profile, const char *prefix, guint number)
{
	g_autofree char *text = g_strdup_printf("%s%u", prefix, number);

	return profile_add_string(profile, text);
}

static StackId made_up_stack(Profile *profile, GRand *random)
{
	StackId stack = 0;

	for (int depth = g_rand_int_range(random, 0, 8); depth; depth--) {
		guint n = g_rand_int_range(random, 0, depth == 1 ? 300 : 4);
		Frame frame = {.address = n % 3 ? 0 : (guint64)n << 40,
			       .line = n % 5 * 1000,
			       .kind = n % (FRAME_JAVASCRIPT + 1),
			       .flags = n % 4};

		frame.name = numbered(profile, "función_", n);
		frame.file = n % 2 ? numbered(profile, "file", n % 7) : 0;
		frame.module = numbered(profile, "/lib/module", n % 3);
		frame.build_id = numbered(profile, "abc", n % 3);
		stack = profile_add_call(profile, stack, profile_add_frame(profile, &frame));
	}
	return stack;
}

static LabelsId made_up_labels(Profile *profile, guint32 pid)
{
	LabelsId labels = 0;

	if (pid) {
		labels = profile_add_label(profile, labels, LABEL_PROCESS, pid % 2 ? "api" : "db");
		labels =
			profile_add_label(profile, labels, LABEL_THREAD, pid % 3 ? "main" : "pool");
		labels = profile_add_label(profile, labels, "service", pid % 2 ? "web" : "data");
	}
	return labels;
}

/* Of any size, and often at an edge. */
static guint64 any_number(GRand *random)
{
	guint64 bits = g_rand_int(random);

	bits = bits << 32 | g_rand_int(random);
	bits >>= g_rand_int_range(random, 0, 64);
	return g_rand_boolean(random) ? bits : ~bits;
}

Profile *window_made_up(guint64 number, guint sample_count)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(number);
	Profile *profile = profile_new(PROFILE_TIMED);
	gint64 start = (gint64)(number - 1) * WINDOW_LENGTH;

	profile_set_span(profile, (ProfileSpan){WINDOWS_EPOCH + start, WINDOW_LENGTH});
	profile_add_event(profile,
			  &(Event){EVENT_CPU_CLOCK, "cpu", "nanoseconds", .period = PERIOD});
	profile_add_event(profile, &(Event){"cycles", "cycles", "count", 0, 2, 4,
					    .counters = {"a", "b", "c", "d"}});
	if (number % 2)
		profile_add_comment(profile, "an odd window");
	for (guint i = 0; i < sample_count; i++) {
		Sample sample = {
			.stack = made_up_stack(profile, random), .weight = PERIOD, .count = 1};
		guint64 counters[EVENT_MAX_COUNTERS];

		sample.pid = g_rand_int_range(random, 0, 12);
		sample.tid = sample.pid * g_rand_int_range(random, 0, 3);
		sample.labels = made_up_labels(profile, sample.pid);
		sample.cpu = g_rand_int_range(random, 0, 4) * 512;
		/* Out of order, and some from before the window. */
		sample.time = SECOND + start + WINDOW_LENGTH * i / sample_count -
			      g_rand_int_range(random, 0, SECOND / 2);
		sample.wall = (gint64)sample.time + WINDOWS_EPOCH - SECOND + i / 50;
		sample.event = i % 5 == 4;
		if (sample.event) {
			sample.weight = (gint64)any_number(random) >> 16;
			sample.count = i % 3;
		}
		for (guint n = 0; n < EVENT_MAX_COUNTERS; n++)
			counters[n] = any_number(random);
		profile_add_sample(profile, &sample, counters);
	}
	return profile;
}

Profile *window_with_everything(guint64 number, guint sample_count)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(number);
	Profile *profile = window_made_up(number, sample_count);
	guint32 wait = profile_add_event(
		profile, &(Event){.name = "off-cpu", .type = "off_cpu", .unit = "nanoseconds"});
	guint32 heap = profile_add_event(
		profile,
		&(Event){.name = "heap", .type = "heap", .unit = "bytes", .is_gauge = TRUE});

	for (guint i = 0; i < sample_count; i++) {
		Sample sample = *profile_sample(profile, i);
		Frame frame = {.name = numbered(profile, "wait", i % 3), .start_line = i % 3};
		g_autofree char *id = g_strdup_printf("%lx-%u", number, i / 2);

		sample.stack =
			profile_add_call(profile, sample.stack, profile_add_frame(profile, &frame));
		sample.event = i % 4 ? wait : heap;
		sample.count = 1;
		sample.duration = i % 4 ? g_rand_int(random) : 0;
		sample.weight = i % 2 ? (gint64)sample.duration : g_rand_int(random);
		if (sample.event == heap) {
			sample.time = SECOND + (number - 1) * WINDOW_LENGTH + i % 8 * SECOND;
			sample.wall = (gint64)sample.time + WINDOWS_EPOCH - SECOND;
		}
		if (i % 3)
			sample.attributes = profile_add_label(profile, 0, LABEL_TRACE_ID, id);
		if (i % 5 == 0)
			sample.attributes =
				profile_add_label(profile, sample.attributes, "size", "64");
		profile_add_sample(profile, &sample, NULL);
	}
	return profile;
}

static int compare_texts(const void *a, const void *b)
{
	return strcmp(*(char *const *)a, *(char *const *)b);
}

static void append_labels(GString *text, const Profile *profile, LabelsId id)
{
	guint length;
	const Label *labels = profile_labels(profile, id, &length);
	g_autoptr(GPtrArray) pairs = g_ptr_array_new_with_free_func(g_free);

	for (guint i = 0; i < length; i++)
		g_ptr_array_add(pairs, g_strconcat(profile_string(profile, labels[i].key), "=",
						   profile_string(profile, labels[i].value), NULL));
	g_ptr_array_sort(pairs, compare_texts);
	for (guint i = 0; i < length; i++)
		g_string_append_printf(text, " %s", (char *)pairs->pdata[i]);
}

char *samples_as_text(const Profile *profile)
{
	GString *text = g_string_new(NULL);

	for (guint32 i = 0; i < profile_sample_count(profile); i++) {
		const Sample *sample = profile_sample(profile, i);
		const Event *event = profile_event(profile, sample->event);

		g_string_append_printf(text, "%s pid %u tid %u cpu %u at %lu %ld: %u for %ld",
				       event->name, sample->pid, sample->tid, sample->cpu,
				       sample->time, sample->wall, sample->count, sample->weight);
		for (guint n = 0; n < event->counter_count; n++)
			g_string_append_printf(text, " %s=%lu", event->counters[n],
					       profile_counters(profile, sample)[n]);
		g_string_append_printf(text, " lasting %lu", sample->duration);
		append_labels(text, profile, sample->labels);
		g_string_append(text, " with");
		append_labels(text, profile, sample->attributes);
		for (StackId id = sample->stack; id; id = profile_stack(profile, id).caller) {
			const Frame *frame =
				profile_frame(profile, profile_stack(profile, id).frame);

			g_string_append_printf(text, " < %s %s:%u %s %s %lx %u %u %u",
					       profile_string(profile, frame->name),
					       profile_string(profile, frame->file), frame->line,
					       profile_string(profile, frame->module),
					       profile_string(profile, frame->build_id),
					       frame->address, frame->kind, frame->flags,
					       frame->start_line);
		}
		g_string_append_c(text, '\n');
	}
	return g_string_free(text, FALSE);
}

char *profile_as_text(const Profile *profile)
{
	g_autofree char *samples = samples_as_text(profile);
	GString *text = g_string_new(samples);

	g_string_append_printf(text, "from %ld for %ld\n", profile_span(profile).start,
			       profile_span(profile).duration);
	for (guint32 i = 0; i < profile_event_count(profile); i++) {
		const Event *event = profile_event(profile, i);

		g_string_append_printf(text, "%s %s %s %ld %u %d\n", event->name, event->type,
				       event->unit, event->period, event->precise, event->is_gauge);
	}
	for (const char *const *comment = profile_comments(profile); comment && *comment; comment++)
		g_string_append_printf(text, "# %s\n", *comment);
	return g_string_free(text, FALSE);
}

TempFolder *temp_folder_new(void)
{
	char *folder = g_dir_make_tmp("smolder-store-XXXXXX", NULL);

	g_assert_nonnull(folder);
	return folder;
}

void temp_folder_free(TempFolder *folder)
{
	g_autoptr(GDir) listing = g_dir_open(folder, 0, NULL);

	for (const char *name; listing && (name = g_dir_read_name(listing));) {
		char *path = g_build_filename(folder, name, NULL);

		if (unlink(path))
			temp_folder_free(path);
		else
			g_free(path);
	}
	rmdir(folder);
	g_free(folder);
}

Store *store_opened(StoreConfig config)
{
	g_autoptr(GError) error = NULL;
	Store *store = store_open(&config, &error);

	g_assert_no_error(error);
	return store;
}

void store_fill(Store *store, guint64 first, guint count, guint sample_count)
{
	for (guint64 number = first; number < first + count; number++) {
		g_assert_cmpuint(store_append(store, window_made_up(number, sample_count)), ==,
				 number);
		g_assert_true(store_flush(store));
	}
}

StoreExtent extent_of(const char *directory)
{
	g_autoptr(StoreReader) reader = store_reader_new(directory);
	g_autoptr(GError) error = NULL;
	StoreExtent extent = {0};

	store_extent(reader, &extent, &error);
	g_assert_no_error(error);
	return extent;
}

StoreWindow window_after(StoreReader *reader, guint64 after)
{
	g_autoptr(GError) error = NULL;
	StoreWindow window = {0};

	store_next_window(reader, after, &window, &error);
	g_assert_no_error(error);
	return window;
}

void assert_made_up(const StoreWindow *window, guint sample_count)
{
	g_assert_nonnull(window->profile);

	g_autoptr(Profile) original = window_made_up(window->number, sample_count);
	g_autofree char *expected = profile_as_text(original);
	g_autofree char *found = profile_as_text(window->profile);

	g_assert_cmpstr(found, ==, expected);
	profile_free(window->profile);
}
