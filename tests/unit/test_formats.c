#include <jansson.h>
#include <string.h>

#include "format/format.h"
#include "format/gzip.h"
#include "format/hottest.h"
#include "format/html.h"
#include "format/pprof.h"
#include "format/pprof_message.h"
#include "format/text_lines.h"
#include "pprof.pb-c.h"

#define SEEDS 40

static const Event cpu = {EVENT_CPU_CLOCK, "cpu", "nanoseconds", .period = 1000};
static const Event off_cpu = {"off-cpu", "off_cpu", "nanoseconds", .period = 0};
static const Event cycles = {
	"cycles", "cycles", "count", 7, 2, 2, .counters = {"instructions", "cache-misses"}};

static char *render(const Profile *profile, const char *format)
{
	g_autoptr(GBytes) bytes =
		format_by_name(format, NULL)->write(&(Report){.profile = profile});

	return g_strndup(g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes));
}

static StackId call(Profile *profile, StackId caller, const char *name, Frame frame)
{
	frame.name = profile_add_string(profile, name);
	return profile_add_call(profile, caller, profile_add_frame(profile, &frame));
}

static StackId random_call(Profile *profile, GRand *random, StackId caller)
{
	static const char *const names[] = {"main", "f", "a b", "x;y", "\n\033<\"", "\xff", "é"};
	static const char *const modules[] = {"/lib/libc.so.6", "/bin/app", "[vdso]"};
	Frame frame = {.kind = g_rand_int_range(random, 0, FRAME_KIND_COUNT),
		       .flags = g_rand_int_range(random, 0, 4),
		       .line = g_rand_int_range(random, 0, 2),
		       .file = profile_add_string(profile, g_rand_boolean(random) ? "a.c" : "")};
	const Frame *outer = profile_frame(profile, profile_stack(profile, caller).frame);

	if (frame.flags & FRAME_INLINED && caller) {
		frame.module = outer->module;
		frame.address = outer->address;
	} else {
		frame.module = profile_add_string(profile, modules[g_rand_int_range(random, 0, 3)]);
		frame.address = g_rand_int_range(random, 0, 2) * 0x1234L;
	}
	return call(profile, caller, names[g_rand_int_range(random, 0, G_N_ELEMENTS(names))],
		    frame);
}

static Profile *random_profile(guint32 seed, ProfileMode mode)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(seed);
	Profile *profile = profile_new(mode);
	StackId stacks[100] = {0};

	profile_add_event(profile, &cpu);
	profile_add_event(profile, &off_cpu);
	profile_add_event(profile, &cycles);
	profile_set_span(profile, (ProfileSpan){seed, 5});
	for (int i = 1; i < (int)G_N_ELEMENTS(stacks); i++)
		stacks[i] =
			random_call(profile, random, stacks[g_rand_int_range(random, i / 2, i)]);
	for (int i = 0; i < 200; i++) {
		LabelsId labels =
			profile_add_label(profile, 0, LABEL_PROCESS, i % 3 ? "app" : "s;h");
		Sample sample = {
			stacks[g_rand_int_range(random, 0, G_N_ELEMENTS(stacks))],
			profile_add_label(profile, labels, LABEL_THREAD, i % 2 ? "io" : ""),
			.pid = g_rand_int_range(random, 0, 2),
			.tid = g_rand_int_range(random, 0, 2),
			.event = g_rand_int_range(random, 0, 3),
			.time = g_rand_int(random),
			.weight = g_rand_int_range(random, 1, 1000000),
			.count = 1};

		profile_add_sample(profile, &sample, (guint64[]){g_rand_int(random), 3});
	}
	return profile;
}

static json_t *parse_json(const char *text)
{
	json_t *value = json_loads(text, JSON_REJECT_DUPLICATES, NULL);

	g_assert_nonnull(value);
	return value;
}

/* Every sample with all that is known of it, in no order. */
static GHashTable *describe(const Profile *profile)
{
	GHashTable *samples = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	g_autofree char *text = render(profile, "jsonl");

	for (char *rest = text, *line; *(line = strsep(&rest, "\n"));) {
		json_t *sample = parse_json(line);

		json_object_del(sample, "recording");
		g_assert_true(g_hash_table_add(samples, json_dumps(sample, JSON_SORT_KEYS)));
		json_decref(sample);
	}
	return samples;
}

static void test_pprof_round_trip_loses_nothing(void)
{
	for (guint32 seed = 1; seed <= SEEDS / 4; seed++) {
		g_autoptr(Profile) profile = random_profile(seed, PROFILE_TOTALS);
		g_autoptr(GBytes) bytes = pprof_encode(profile, &(PprofOptions){0});
		g_autoptr(GBytes) again = pprof_encode(profile, &(PprofOptions){0});
		g_autoptr(Profile) read = format_read(bytes, NULL);
		g_autoptr(GHashTable) before = describe(profile), after = describe(read);
		g_autofree const char **samples =
			(const char **)g_hash_table_get_keys_as_array(before, NULL);

		g_assert_true(g_bytes_equal(bytes, again));
		g_assert_cmpuint(g_hash_table_size(after), ==, profile_sample_count(profile));
		for (guint i = 0; samples[i]; i++)
			g_assert_true(g_hash_table_contains(after, samples[i]));
		g_assert_cmpint(profile_span(read).start, ==, seed);
		g_assert_cmpint(profile_event(read, 2)->period, ==, cycles.period);
		g_assert_cmpuint(profile_event(read, 2)->precise, ==, cycles.precise);
		g_assert_cmpstr(profile_comments(read)[0], ==, "cycles: precise level 2");
	}
}

static void test_a_pprof_file_of_many_events_can_be_read_back(void)
{
	g_autoptr(Profile) recorded = profile_new(PROFILE_TOTALS),
			   foreign = profile_new(PROFILE_TOTALS);

	for (guint i = 0; i < 128; i++) {
		g_autofree char *name = g_strdup_printf("e%u", i);

		profile_add_event(foreign, &(Event){name, name, "count", .period = 0});
		if (i < 12)
			profile_add_event(recorded, &(Event){name, name, "count", 1, 0, 4,
							     .counters = {"a", "b", "c", "d"}});
	}
	for (Profile **profile = (Profile *[]){recorded, foreign, NULL}; *profile; profile++) {
		g_autoptr(GError) error = NULL;
		g_autoptr(GBytes) bytes = pprof_encode(*profile, &(PprofOptions){0});
		g_autoptr(Profile) read = format_read(bytes, &error);

		g_assert_no_error(error);
		g_assert_cmpuint(profile_event_count(read), ==, profile_event_count(*profile));
	}
}

static void test_folded_round_trip_loses_nothing(void)
{
	for (guint32 seed = 1; seed <= SEEDS; seed++) {
		g_autoptr(Profile) profile = random_profile(seed, PROFILE_TOTALS);
		g_autofree char *first = render(profile, "folded");
		g_autoptr(GBytes) bytes = g_bytes_new(first, strlen(first));
		g_autoptr(Profile) read = format_read(bytes, NULL);
		g_autofree char *second = render(read, "folded");

		g_assert_cmpstr(first, ==, second);
	}
}

static Pprof__Profile *encode(const Profile *profile, PprofOptions options)
{
	options.raw = TRUE;

	g_autoptr(GBytes) bytes = pprof_encode(profile, &options);

	return pprof__profile__unpack(NULL, g_bytes_get_size(bytes), g_bytes_get_data(bytes, NULL));
}

static void assert_types(const Pprof__Profile *file, const char *expected)
{
	g_autoptr(GString) types = g_string_new(NULL);

	for (gsize i = 0; i < file->n_sample_type; i++)
		g_string_append_printf(types, "%s%s/%s", i ? " " : "",
				       file->string_table[file->sample_type[i]->type],
				       file->string_table[file->sample_type[i]->unit]);
	g_assert_cmpstr(types->str, ==, expected);
}

static void test_pprof_is_as_back_ends_need_it(void)
{
	for (guint32 seed = 1; seed <= SEEDS; seed++) {
		g_autoptr(Profile) profile = random_profile(seed, PROFILE_TIMED);
		Pprof__Profile *file = encode(profile, (PprofOptions){0});

		assert_types(
			file,
			"samples/count cpu/nanoseconds off_cpu_samples/count off_cpu/nanoseconds "
			"cycles_samples/count cycles/count cycles_instructions/count cycles_cache_misses/count");
		g_assert_cmpstr(file->string_table[file->default_sample_type], ==, "cpu");
		g_assert_cmpstr(file->string_table[file->mapping[0]->filename], ==, "/bin/app");
		for (gsize i = 0; i < file->n_mapping; i++)
			g_assert_true(file->mapping[i]->id == i + 1 &&
				      file->mapping[i]->has_functions);
		for (gsize i = 0; i < file->n_location; i++)
			g_assert_cmpuint(file->location[i]->id, ==, i + 1);
		for (gsize i = 0; i < file->n_function; i++)
			g_assert_cmpuint(file->function[i]->id, ==, i + 1);
		pprof__profile__free_unpacked(file, NULL);
	}
}

static void test_pprof_options_narrow_the_file(void)
{
	g_autoptr(Profile) profile = profile_new(PROFILE_TIMED);
	StackId outer = call(profile, 0, "outer", (Frame){0});
	StackId inner = call(profile, outer, "inner", (Frame){.flags = FRAME_INLINED});
	Pprof__Profile *file = encode(profile, (PprofOptions){0});

	assert_types(file, "samples/count cpu/nanoseconds");
	pprof__profile__free_unpacked(file, NULL);
	profile_add_event(profile, &cpu);
	profile_add_event(profile, &off_cpu);
	for (guint32 i = 0; i < 8; i++) {
		LabelsId labels = profile_add_label(profile, 0, LABEL_THREAD, i < 4 ? "a" : "b");

		labels = profile_add_label(profile, labels, LABEL_PROCESS, "app");
		profile_add_sample(
			profile,
			&(Sample){inner, labels, i, i, i % 2, .weight = 1 << i, .count = 1}, NULL);
	}
	file = encode(profile, (PprofOptions){.without_ids = TRUE,
					      .event = "off-cpu",
					      .labels = (const char *[]){LABEL_PROCESS, NULL},
					      .first = 2,
					      .count = 4});
	assert_types(file, "samples/count off_cpu/nanoseconds");
	g_assert_cmpuint(file->n_sample, ==, 1);

	g_autoptr(Pprof__Sample) sample = pprof_message_sample(file->sample[0], NULL);

	g_assert_cmpuint(sample->n_label, ==, 1);
	g_assert_cmpint(sample->value[1], ==, 8 + 32);
	g_assert_cmpuint(file->n_location, ==, 1);
	g_assert_cmpuint(file->location[0]->n_line, ==, 2);
	g_assert_cmpstr(
		file->string_table[file->function[file->location[0]->line[0]->function_id - 1]
					   ->name],
		==, "inner");
	pprof__profile__free_unpacked(file, NULL);
}

static void test_folded_lines_follow_the_contract(void)
{
	static const struct {
		const Event *event;
		const char *value;
	} cases[] = {{&cpu, "2"}, {&off_cpu, "5"}, {&cycles, "4600"}};

	for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
		g_autoptr(Profile) profile = profile_new(PROFILE_TOTALS);
		Sample sample = {.labels = profile_add_label(profile, 0, LABEL_PROCESS, "my app"),
				 .event = profile_add_event(profile, cases[i].event),
				 .weight = 4600,
				 .count = 2};
		const Frame frames[] = {
			{.kind = FRAME_PYTHON},
			{.kind = FRAME_JIT},
			{.kind = FRAME_JAVA, .flags = FRAME_COMPILED},
			{.kind = FRAME_JAVA, .flags = FRAME_COMPILED | FRAME_INLINED},
			{.kind = FRAME_KERNEL},
		};

		for (gsize j = 0; j < G_N_ELEMENTS(frames); j++)
			sample.stack = call(profile, sample.stack, "f", frames[j]);
		profile_add_sample(profile, &sample, NULL);

		g_autofree char *text = render(profile, "folded");
		g_autofree char *expected =
			g_strdup_printf("my app;f;f_[j];f_[j];f_[i];f_[k] %s\n", cases[i].value);

		g_assert_cmpstr(text, ==, expected);
	}
}

static void test_jsonl_is_in_monotonic_order(void)
{
	g_autoptr(Profile) profile = profile_new(PROFILE_TIMED);
	StackId root = call(profile, 0, "main", (Frame){0});
	Frame leaf = {.kind = FRAME_PYTHON, .file = profile_add_string(profile, "a.py"), .line = 3};
	Sample sample = {call(profile, root, "f", leaf),
			 profile_add_label(profile, 0, LABEL_THREAD, "io"),
			 .pid = 1,
			 .tid = 2,
			 .cpu = 3,
			 .time = 20,
			 .wall = 1,
			 .weight = 7,
			 .count = 1};

	profile_add_event(profile, &cycles);
	profile_add_sample(profile, &sample, NULL);
	sample.time = 10;
	sample.wall = 1700000000000000042;
	profile_add_sample(profile, &sample, (guint64[]){8, 9});

	g_autofree char *text = render(profile, "jsonl");

	*strchr(text, '\n') = '\0';
	g_assert_cmpstr(
		g_strdelimit(text, "\"", '\''), ==,
		"{'time':'2023-11-14T22:13:20.000000042Z','wall_ns':1700000000000000042,'monotonic_ns':10,"
		"'pid':1,'tid':2,'cpu':3,'process':'','thread':'io','event':'cycles','count':1,'weight':7,"
		"'unit':'count','counters':{'instructions':8,'cache-misses':9},'labels':{'thread':'io'},"
		"'recording':{'start_ns':0,'duration_ns':0,'bounded_by':'unknown','comments':[],"
		"'events':[{'event':'cycles','type':'cycles','unit':'count',"
		"'counters':{'instructions':0,'cache-misses':0},'period':7,'precise':2,'gauge':false}]},"
		"'stack':[{'name':'main','file':'','line':0,'kind':'native'},"
		"{'name':'f','file':'a.py','line':3,'kind':'python'}]}");
}

static gboolean is_function(const Profile *profile, StackId stack, const HotFunction *hot)
{
	const Frame *frame = profile_frame(profile, profile_stack(profile, stack).frame);
	StringId place = frame->kind > FRAME_MARKER ? frame->file : frame->module;

	return frame->kind == hot->kind && profile_string(profile, frame->name) == hot->name &&
	       g_str_equal(profile_string(profile, place), hot->place);
}

static void test_hottest_functions_agree_with_counting_each_sample(void)
{
	for (guint32 seed = 1; seed <= SEEDS; seed++) {
		g_autoptr(Profile) profile = random_profile(seed, PROFILE_TIMED);
		gint64 sum, previous = G_MAXINT64;
		g_autoptr(GArray) hottest = hottest_functions(profile, 0, &sum);

		g_assert_cmpuint(hottest->len, >, 0);
		for (guint i = 0; i < hottest->len; i++) {
			const HotFunction *hot = &g_array_index(hottest, HotFunction, i);
			gint64 self = 0, total = 0, all = 0;

			for (guint32 j = 0; j < profile_sample_count(profile); j++) {
				const Sample *sample = profile_sample(profile, j);
				gint64 weight = sample->event == 0 ? sample->weight : 0;
				StackId at = sample->stack;

				while (at && !is_function(profile, at, hot))
					at = profile_stack(profile, at).caller;
				all += weight;
				total += at ? weight : 0;
				self += at && at == sample->stack ? weight : 0;
			}
			g_assert_true(hot->self == self && hot->total == total && sum == all);
			g_assert_cmpint(self, <=, previous);
			previous = self;
		}
	}
}

static void test_counters_give_instructions_per_cycle(void)
{
	g_autoptr(Profile) profile = profile_new(PROFILE_TOTALS);

	profile_add_event(profile, &cycles);
	profile_add_sample(profile,
			   &(Sample){call(profile, 0, "f", (Frame){0}), .weight = 400, .count = 1},
			   (guint64[]){1000, 6});

	g_autofree char *text = render(profile, "text");

	g_assert_true(g_regex_match_simple(
		"instructions cache-misses +IPC +function\n.* 1000 +6 +2\\.50 +f\n", text, 0, 0));
}

static void test_viewer_data_is_json_without_tags(void)
{
	g_autoptr(Profile) empty = profile_new(PROFILE_TOTALS);
	g_autoptr(Profile) full = random_profile(1, PROFILE_TOTALS);

	for (guint i = 0; i < 2; i++) {
		g_autoptr(GBytes) bytes = html_viewer_data(&(Report){.profile = i ? full : empty});
		g_autofree char *text =
			g_strndup(g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes));
		json_t *data = parse_json(text);

		g_assert_null(strchr(text, '<'));
		g_assert_cmpuint(json_array_size(json_object_get(data, "sides")), ==, 1);
		g_assert_cmpint(json_array_size(json_object_get(data, "sites")) > 4, ==, i);
		json_decref(data);
	}
}

static void test_gzip_round_trip_at_any_size(void)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(1);

	for (gsize size = 0; size < 500000; size = size * 3 + 1) {
		guint8 *data = g_malloc(size);
		g_autoptr(GBytes) plain = g_bytes_new_take(data, size);

		for (gsize i = 0; i < size; i++)
			data[i] = g_rand_int(random) >> (i & 0x8000 ? 0 : 30);

		g_autoptr(GBytes) packed = gzip_compress(plain);
		g_autoptr(Input) input = input_new(packed);

		g_assert_true(input_fill_all(input, NULL));
		g_assert_cmpmem(input_held(input)->str, input_held(input)->len, data, size);
	}
}

static gboolean gather_line(void *lines, char *line, G_GNUC_UNUSED GError **error)
{
	g_string_append_printf(lines, "%s|", line);
	return TRUE;
}

/* The lines are short, so that many reads end within a line ending. */
static void test_lines_are_the_same_however_they_are_read(void)
{
	static const char *const endings[] = {"\n", "\r\n", "\r"};

	for (guint seed = 0; seed < 8; seed++) {
		g_autoptr(GRand) random = g_rand_new_with_seed(seed);
		g_autoptr(GString) expected = g_string_new(NULL), found = g_string_new(NULL);
		GString *text = g_string_new(NULL);

		for (guint i = 0; i < 200000; i++) {
			int length = i == 5000 ? 700000 : g_rand_int_range(random, 1, 3);

			g_string_append_printf(text, "%0*u%s", length, i % 10,
					       endings[g_rand_int_range(random, 0, 3)]);
			g_string_append_printf(expected, "%0*u|", length, i % 10);
		}

		g_autoptr(GBytes) plain = g_string_free_to_bytes(text);
		g_autoptr(GBytes) bytes = seed % 2 ? gzip_compress(plain) : g_bytes_ref(plain);
		g_autoptr(Input) input = input_new(bytes);

		g_assert_true(text_lines_read(input, gather_line, found, NULL));
		g_assert_true(g_string_equal(found, expected));
	}
}

#define ADD(name) g_test_add_func("/formats/" #name, test_##name)

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	ADD(pprof_round_trip_loses_nothing);
	ADD(folded_round_trip_loses_nothing);
	ADD(pprof_is_as_back_ends_need_it);
	ADD(pprof_options_narrow_the_file);
	ADD(folded_lines_follow_the_contract);
	ADD(jsonl_is_in_monotonic_order);
	ADD(hottest_functions_agree_with_counting_each_sample);
	ADD(counters_give_instructions_per_cycle);
	ADD(viewer_data_is_json_without_tags);
	ADD(a_pprof_file_of_many_events_can_be_read_back);
	ADD(gzip_round_trip_at_any_size);
	ADD(lines_are_the_same_however_they_are_read);
	return g_test_run();
}
