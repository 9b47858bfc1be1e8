/* What a window becomes on its way out: labels, depth, pieces and the OTLP message. */
#include "base/clock.h"
#include "format/otlp.h"
#include "format/pprof_message.h"
#include "otlp.pb-c.h"
#include "push/backfill.h"
#include "push/shape.h"
#include "support/stores.h"

#define START (1700000000 * SECOND)
#define PERIOD (50 * MILLISECOND)

static const Event cpu = {
	.name = EVENT_CPU_CLOCK, .type = "cpu", .unit = "nanoseconds", .period = PERIOD};

static Profile *new_window(void)
{
	Profile *window = profile_new(PROFILE_TIMED);

	profile_set_span(window, (ProfileSpan){START, 10 * SECOND});
	profile_add_event(window, &cpu);
	return window;
}

static StackId call(Profile *window, StackId caller, const char *name, guint flags)
{
	Frame frame = {.address = 16,
		       .name = profile_add_string(window, name),
		       .module = profile_add_string(window, "/bin/x"),
		       .flags = flags};

	return profile_add_call(window, caller, profile_add_frame(window, &frame));
}

/* `text` is "key=value key=value". */
static LabelsId labels_of(Profile *window, const char *text)
{
	g_auto(GStrv) words = g_strsplit_set(text, " =", -1);
	LabelsId labels = 0;

	for (char **word = words; *word; word += 2)
		labels = profile_add_label(window, labels, word[0], word[1]);
	return labels;
}

static void add(Profile *window, StackId stack, const char *labels, gint64 offset, gint64 weight)
{
	Sample sample = {.stack = stack,
			 .labels = labels_of(window, labels),
			 .pid = 7,
			 .tid = 8,
			 .wall = START + offset,
			 .weight = weight,
			 .count = 1};

	profile_add_sample(window, &sample, NULL);
}

static Profile *shape(const Profile *window, const char *spec)
{
	g_autoptr(GPtrArray) all = destinations_parse((char *[]){(char *)spec, NULL}, NULL);

	return shape_window(window, all->pdata[0]);
}

static void assert_labels(const Profile *window, const char *spec, const char *expected)
{
	g_autoptr(Profile) shaped = shape(window, spec);

	g_assert_cmpuint(profile_sample(shaped, 0)->labels, ==, labels_of(shaped, expected));
}

static void test_series_are_bounded_unless_asked(void)
{
	g_autoptr(Profile) window = new_window();

	add(window, 0, "service=s process=kworker/3:1 thread=t cgroup=/c container_id=i team=a", 0,
	    PERIOD);
	assert_labels(window, "pyroscope=http://p", "service_name=s process=kworker team=a");
	assert_labels(window, "otlp=http://p", "service=s process=kworker container_id=i team=a");
	assert_labels(window, "parca=http://p,keep=pid,keep=thread,drop=process,drop=team",
		      "service=s thread=t pid=7");
}

/* No agent stores one, but a store may come from anywhere. */
static void test_an_empty_label_is_left_out(void)
{
	g_autoptr(Profile) window = new_window();
	Label empty = {.key = profile_add_string(window, LABEL_PROCESS)};

	profile_add_sample(window, &(Sample){.labels = profile_add_labels(window, &empty, 1)},
			   NULL);
	assert_labels(window, "parca=http://p", "");
}

static void assert_depth(const Profile *shaped, guint32 index, guint expected, const char *root)
{
	StackNode node = {.caller = profile_sample(shaped, index)->stack};
	guint depth = 0;

	for (; node.caller; depth++) {
		node = profile_stack(shaped, node.caller);
		if (!depth)
			g_assert_cmpstr(
				profile_string(shaped, profile_frame(shaped, node.frame)->name), ==,
				"leaf");
	}
	g_assert_cmpuint(depth, ==, expected);
	g_assert_cmpstr(profile_string(shaped, profile_frame(shaped, node.frame)->name), ==, root);
}

static void test_pyroscope_gets_the_leaf_end_of_a_deep_stack(void)
{
	g_autoptr(Profile) window = new_window();
	g_autoptr(Profile) cut = NULL;
	g_autoptr(Profile) whole = NULL;
	StackId stack = call(window, 0, "main", 0);

	for (guint depth = 1; depth < 999; depth++)
		stack = call(window, stack, "recurse", 0);
	add(window, call(window, call(window, stack, "f", 0), "leaf", FRAME_INLINED), "", 0,
	    PERIOD);
	add(window, call(window, call(window, stack, "f", 0), "leaf", 0), "", 0, PERIOD);
	add(window, 0, "", 0, PERIOD);
	cut = shape(window, "pyroscope=http://p");
	whole = shape(window, "parca=http://p");
	assert_depth(cut, 0, 1001, "main");
	assert_depth(cut, 1, 1000, PROFILE_TRUNCATED);
	assert_depth(whole, 1, 1001, "main");
	g_assert_cmpuint(profile_sample(whole, 2)->stack, !=, 0);
}

/* However often a window is split, each service's parts tile the window, and none is empty. */
static void test_pieces_share_out_the_time(void)
{
	g_autoptr(Profile) window = new_window();
	g_autoptr(Profile) shaped = NULL;
	g_autoptr(GArray) waiting = g_array_new(FALSE, FALSE, sizeof(Piece));
	gint64 reached[3] = {START, START, START};
	Piece piece, halves[2];
	guint32 next = 0;

	for (guint i = 0; i < 1000; i++)
		add(window, 0,
		    i % 50 == 0 ? "service=0"
		    : i % 3	? "service=1"
				: "service=2",
		    0, PERIOD);
	shaped = shape(window, "pyroscope=http://p");
	g_array_append_vals(waiting, &(Piece){shaped, 0, 1000}, 1);
	while (waiting->len) {
		g_autoptr(GArray) all = NULL;

		piece = g_array_index(waiting, Piece, 0);
		g_array_remove_index(waiting, 0);
		if (piece.count > (guint)g_test_rand_int_range(1, 400)) {
			piece_split(piece, halves);
			g_array_prepend_vals(waiting, halves, 2);
			continue;
		}
		all = piece_series(piece);
		for (guint i = 0; i < all->len; i++) {
			Series series = g_array_index(all, Series, i);
			int service = *profile_string(shaped, series.labels[0].value) - '0';

			g_assert_cmpuint(series.piece.first, ==, next);
			g_assert_cmpint(series.span.start, ==, reached[service]);
			g_assert_cmpint(series.span.duration, >, 0);
			g_assert_true(all->len == 1 || series.span.duration == 10 * SECOND);
			reached[service] += series.span.duration;
			next += series.piece.count;
		}
	}
	g_assert_cmpuint(next, ==, 1000);
	for (guint i = 0; i < G_N_ELEMENTS(reached); i++)
		g_assert_cmpint(reached[i], ==, START + 10 * SECOND);
}

static Otlp__Request *round_trip(const Profile *window)
{
	g_autoptr(GBytes) bytes =
		otlp_encode(window, 0, profile_sample_count(window), profile_span(window));

	return otlp__request__unpack(NULL, g_bytes_get_size(bytes), g_bytes_get_data(bytes, NULL));
}

static void assert_type(const Otlp__Request *request, const Otlp__ValueType *type, const char *name,
			const char *unit)
{
	g_assert_cmpstr(request->dictionary->strings[type->type], ==, name);
	g_assert_cmpstr(request->dictionary->strings[type->unit], ==, unit);
}

static void test_otlp_keeps_times_weights_and_inlining(void)
{
	g_autoptr(Profile) window = new_window();
	StackId stack = call(window, call(window, call(window, 0, "main", 0), "outer", 0), "inner",
			     FRAME_INLINED);
	const Otlp__Profile *fast, *usual;
	const Otlp__Dictionary *tables;
	const Otlp__Location *leaf;
	Otlp__Request *request;

	add(window, stack, "service=s thread=a", 5, PERIOD);
	add(window, stack, "service=s thread=b", -7, PERIOD);
	add(window, stack, "service=s thread=a", 11 * SECOND, PERIOD);
	add(window, 0, "service=s thread=a", 9, MILLISECOND);
	request = round_trip(window);
	tables = request->dictionary;
	g_assert_cmpuint(request->n_resource_profiles, ==, 1);
	g_assert_cmpuint(request->resource_profiles[0]->scope_profiles[0]->n_profiles, ==, 2);
	fast = request->resource_profiles[0]->scope_profiles[0]->profiles[0];
	usual = request->resource_profiles[0]->scope_profiles[0]->profiles[1];
	assert_type(request, usual->sample_type, "samples", "count");
	g_assert_cmpint(fast->period, ==, MILLISECOND);
	g_assert_cmpint(fast->samples[0]->stack, ==, 0);
	g_assert_cmpint(usual->period, ==, PERIOD);
	g_assert_true(memcmp(fast->profile_id.data, usual->profile_id.data, 16) != 0);
	g_assert_cmpuint(usual->n_samples, ==, 2);
	g_assert_cmpuint(tables->n_stacks, ==, 2);
	g_assert_cmpuint(tables->n_mappings, ==, 2);
	g_assert_cmpuint(usual->samples[0]->timestamps_unix_nano[0], ==, START + 5);
	g_assert_cmpuint(usual->samples[0]->timestamps_unix_nano[1], ==, START + 11 * SECOND);
	g_assert_cmpuint(usual->time_unix_nano, <=, START - 7);
	g_assert_cmpuint(usual->time_unix_nano + usual->duration_nano, >, START + 11 * SECOND);
	g_assert_cmpstr(tables->attributes[usual->samples[1]->attributes[0]]->value->text, ==, "b");
	g_assert_cmpuint(tables->stacks[usual->samples[0]->stack]->n_locations, ==, 2);
	leaf = tables->locations[tables->stacks[usual->samples[0]->stack]->locations[0]];
	g_assert_cmpuint(leaf->n_lines, ==, 2);
	g_assert_cmpstr(tables->strings[tables->functions[leaf->lines[0]->function]->name], ==,
			"inner");
	g_assert_cmpstr(tables->strings[tables->functions[leaf->lines[1]->function]->name], ==,
			"outer");
	otlp__request__free_unpacked(request, NULL);
}

static void test_otlp_gives_each_event_its_type_and_unit(void)
{
	static const Event waits = {.name = "off-cpu", .type = "off_cpu", .unit = "nanoseconds"};
	static const Event cycles = {
		"cycles", "cycles", "count", 1000, 0, 1, .counters = {"cache-misses"}};
	g_autoptr(Profile) window = new_window();
	Sample sample = {.event = profile_add_event(window, &waits),
			 .wall = START,
			 .weight = 77,
			 .count = 1};
	Otlp__Profile **profiles;
	Otlp__Request *request;

	profile_add_sample(window, &sample, NULL);
	sample.event = profile_add_event(window, &cycles);
	profile_add_sample(window, &sample, (guint64[]){5});
	request = round_trip(window);
	g_assert_cmpuint(request->resource_profiles[0]->scope_profiles[0]->n_profiles, ==, 3);
	profiles = request->resource_profiles[0]->scope_profiles[0]->profiles;
	assert_type(request, profiles[0]->sample_type, "off_cpu", "nanoseconds");
	assert_type(request, profiles[1]->sample_type, "cycles", "count");
	assert_type(request, profiles[2]->sample_type, "cycles_cache_misses", "count");
	g_assert_null(profiles[0]->period_type);
	g_assert_cmpint(profiles[0]->samples[0]->values[0], ==, 77);
	g_assert_cmpint(profiles[1]->period, ==, 1000);
	g_assert_cmpint(profiles[2]->samples[0]->values[0], ==, 5);
	otlp__request__free_unpacked(request, NULL);
}

static void test_otlp_gives_every_frame_a_type_and_functions_their_line(void)
{
	g_autoptr(Profile) window = new_window();
	StackId stack = 0;
	Otlp__Request *request;

	for (guint kind = 0; kind < FRAME_KIND_COUNT; kind++) {
		Frame frame = {.name = profile_add_string(window, "<lambda>"),
			       .start_line = 10 + kind,
			       .kind = kind};

		stack = profile_add_call(window, stack, profile_add_frame(window, &frame));
	}
	add(window, stack, "", 0, PERIOD);
	request = round_trip(window);

	const Otlp__Dictionary *tables = request->dictionary;

	g_assert_cmpuint(tables->n_locations, ==, FRAME_KIND_COUNT + 1);
	for (gsize i = 1; i < tables->n_locations; i++) {
		const Otlp__Location *location = tables->locations[i];

		g_assert_cmpuint(location->n_attributes, ==, 1);
		g_assert_cmpstr(tables->strings[tables->attributes[location->attributes[0]]->key],
				==, "profile.frame.type");
		g_assert_cmpint(tables->functions[location->lines[0]->function]->start_line, ==,
				10 + FRAME_KIND_COUNT - i);
	}
	otlp__request__free_unpacked(request, NULL);
}

#define TRACE "000102030405060708090a0b0c0d0e0f"
#define SPAN "a0a1a2a3a4a5a6a7"

static Profile *window_with_spans(void)
{
	static const char *const attributes[] = {"trace_id=" TRACE " span_id=" SPAN " route=/a",
						 "span_id=12 trace_id=nothex size=9"};
	Profile *window = new_window();

	for (gsize i = 0; i < G_N_ELEMENTS(attributes); i++)
		profile_add_sample(window,
				   &(Sample){.labels = labels_of(window, "service=s"),
					     .attributes = labels_of(window, attributes[i]),
					     .wall = START,
					     .weight = PERIOD,
					     .count = 1},
				   NULL);
	return window;
}

/* The pprof file of a window that has one series. */
static Pprof__Profile *pushed_pprof(const Profile *window, const char *spec)
{
	g_autoptr(Profile) shaped = shape(window, spec);
	g_autoptr(GArray) all = piece_series((Piece){shaped, 0, profile_sample_count(shaped)});
	g_autoptr(GBytes) bytes = series_pprof(&g_array_index(all, Series, 0));

	g_assert_cmpuint(all->len, ==, 1);
	return pprof__profile__unpack(NULL, g_bytes_get_size(bytes), g_bytes_get_data(bytes, NULL));
}

static void assert_sample_labels(const char *spec, const char *expected)
{
	g_autoptr(Profile) window = window_with_spans();
	g_autoptr(GString) text = g_string_new(NULL);
	Pprof__Profile *file = pushed_pprof(window, spec);

	for (gsize i = 0; i < file->n_sample; i++) {
		g_autoptr(Pprof__Sample) sample = pprof_message_sample(file->sample[i], NULL);

		for (gsize k = 0; k < sample->n_label; k++)
			g_string_append_printf(text, "%s ",
					       file->string_table[sample->label[k]->str]);
		g_string_append_c(text, ';');
	}
	g_assert_cmpstr(text->str, ==, expected);
	pprof__profile__free_unpacked(file, NULL);
}

static void test_only_span_ids_leave_as_attributes(void)
{
	g_autoptr(Profile) window = window_with_spans();
	g_autoptr(Profile) shaped = shape(window, "otlp=http://p");
	Otlp__Request *request = round_trip(shaped);
	const Otlp__Profile *profile =
		request->resource_profiles[0]->scope_profiles[0]->profiles[0];
	const Otlp__Link *link = request->dictionary->links[1];

	g_assert_cmpuint(request->n_resource_profiles, ==, 1);
	g_assert_cmpuint(request->dictionary->n_links, ==, 2);
	g_assert_cmpint(profile->samples[0]->link, ==, 0);
	g_assert_cmpint(profile->samples[1]->link, ==, 1);
	g_assert_cmpuint(profile->samples[1]->n_attributes, ==, 0);
	g_assert_cmpmem(link->trace_id.data, link->trace_id.len,
			"\0\1\2\3\4\5\6\7\10\11\12\13\14\15\16\17", 16);
	g_assert_cmpmem(link->span_id.data, link->span_id.len, "\xa0\xa1\xa2\xa3\xa4\xa5\xa6\xa7",
			8);
	otlp__request__free_unpacked(request, NULL);
	assert_sample_labels("pyroscope=http://p,keep=route", TRACE " " SPAN " ;;");
	assert_sample_labels("pyroscope=http://p,drop=trace_id", SPAN " ;;");
	assert_sample_labels("parca=http://p", ";");
}

static void add_snapshot(Profile *window, gint64 offset, gint64 bytes)
{
	static const Event heap = {
		.name = "heap", .type = "heap", .unit = "bytes", .is_gauge = TRUE};
	Sample sample = {.event = profile_add_event(window, &heap),
			 .time = offset,
			 .wall = START + offset,
			 .weight = bytes,
			 .count = bytes > 0};

	profile_add_sample(window, &sample, NULL);
}

static void test_a_gauge_leaves_as_its_last_snapshot(void)
{
	g_autoptr(Profile) window = new_window();

	add_snapshot(window, SECOND, 100);
	add_snapshot(window, 6 * SECOND, 30);
	add_snapshot(window, 6 * SECOND, 40);

	Pprof__Profile *file = pushed_pprof(window, "parca=http://p");
	g_autoptr(Profile) shaped = shape(window, "otlp=http://p");
	Otlp__Request *request = round_trip(shaped);
	const Otlp__Profile *profile =
		request->resource_profiles[0]->scope_profiles[0]->profiles[0];
	g_autoptr(Pprof__Sample) sample = pprof_message_sample(file->sample[0], NULL);

	g_assert_cmpint(sample->value[1], ==, 70);
	g_assert_cmpint(file->time_nanos, ==, START + 6 * SECOND);
	g_assert_cmpint(file->duration_nanos, ==, 0);
	g_assert_cmpuint(profile->n_samples, ==, 2);
	g_assert_cmpint(profile->samples[0]->values[0] + profile->samples[1]->values[0], ==, 70);
	g_assert_cmpuint(profile->samples[0]->n_timestamps_unix_nano, ==, 0);
	g_assert_cmpuint(profile->time_unix_nano, ==, START + 6 * SECOND);
	g_assert_cmpuint(profile->duration_nano, ==, 0);
	pprof__profile__free_unpacked(file, NULL);
	otlp__request__free_unpacked(request, NULL);

	add_snapshot(window, 9 * SECOND, 0);

	g_autoptr(Profile) emptied = shape(window, "parca=http://p");

	g_assert_cmpuint(profile_sample_count(emptied), ==, 0);
}

static void test_backfill_goes_by_time(void)
{
	g_autoptr(TempFolder) folder = temp_folder_new();
	Store *store = store_opened((StoreConfig){.directory = folder});
	g_autoptr(StoreReader) reader = store_reader_new(folder);
	guint64 before = 99;

	g_assert_true(backfill_start(reader, WINDOWS_EPOCH, &before, NULL));
	g_assert_cmpuint(before, ==, 0);
	store_fill(store, 1, 20, 1);
	for (gint64 ended = -1; ended < 23; ended++) {
		g_assert_true(backfill_start(reader, WINDOWS_EPOCH + ended * WINDOW_LENGTH + SECOND,
					     &before, NULL));
		g_assert_cmpuint(before, ==, CLAMP(ended, 0, 20));
	}
	store_close(store);
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/push/shape/series-are-bounded-unless-asked",
			test_series_are_bounded_unless_asked);
	g_test_add_func("/push/shape/an-empty-label-is-left-out", test_an_empty_label_is_left_out);
	g_test_add_func("/push/shape/pyroscope-gets-the-leaf-end",
			test_pyroscope_gets_the_leaf_end_of_a_deep_stack);
	g_test_add_func("/push/piece/pieces-share-out-the-time", test_pieces_share_out_the_time);
	g_test_add_func("/otlp/keeps-times-weights-and-inlining",
			test_otlp_keeps_times_weights_and_inlining);
	g_test_add_func("/otlp/each-event-has-its-type-and-unit",
			test_otlp_gives_each_event_its_type_and_unit);
	g_test_add_func("/otlp/every-frame-has-a-type",
			test_otlp_gives_every_frame_a_type_and_functions_their_line);
	g_test_add_func("/push/shape/only-span-ids-leave", test_only_span_ids_leave_as_attributes);
	g_test_add_func("/push/shape/a-gauge-is-a-snapshot",
			test_a_gauge_leaves_as_its_last_snapshot);
	g_test_add_func("/push/backfill-goes-by-time", test_backfill_goes_by_time);
	return g_test_run();
}
