/* What a window becomes on its way out: labels, depth, pieces and the OTLP message. */
#include "base/clock.h"
#include "format/otlp.h"
#include "otlp.pb-c.h"
#include "push/shape.h"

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
	return g_test_run();
}
