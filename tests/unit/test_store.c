/* What goes into the store comes out: windows in turn, ranges, scans, retention and cursors. */
#include <sys/eventfd.h>
#include <sys/stat.h>
#include <utime.h>

#include "store/cursors.h"
#include "store/folder.h"
#include "support/stores.h"

static Profile *read_range(const char *folder, StoreQuery query, ProfileMode mode,
			   StoreCoverage *coverage)
{
	g_autoptr(StoreReader) reader = store_reader_new(folder);
	g_autoptr(GError) error = NULL;
	Profile *profile = profile_new(mode);

	store_read(reader, &query, profile, coverage, &error);
	g_assert_no_error(error);
	return profile;
}

/* Totals are in no particular order. */
static void assert_same_samples(const Profile *found, const Profile *expected)
{
	g_autofree char *left = samples_as_text(found), *right = samples_as_text(expected);
	g_auto(GStrv) lines = g_strsplit(left, "\n", -1);
	g_auto(GStrv) wanted = g_strsplit(right, "\n", -1);

	if (profile_mode(found) == PROFILE_TIMED)
		g_assert_cmpstr(left, ==, right);
	g_assert_cmpuint(g_strv_length(lines), ==, g_strv_length(wanted));
	for (char **line = wanted; *line; line++)
		g_assert_true(g_strv_contains((const char *const *)lines, *line));
}

static void assert_same_ids(const Profile *one, const Profile *other)
{
	g_assert_cmpuint(profile_string_count(one), ==, profile_string_count(other));
	for (StringId id = 0; id < profile_string_count(one); id++)
		g_assert_cmpstr(profile_string(one, id), ==, profile_string(other, id));
	for (guint32 i = 0; i < profile_sample_count(one); i++)
		g_assert_cmpmem(profile_sample(one, i), sizeof(Sample), profile_sample(other, i),
				sizeof(Sample));
}

static void windows_come_back_whole_and_always_the_same(void)
{
	static const guint sizes[] = {700, 0, 1, 30, 2000, 0, 255, 256};
	g_autoptr(TempFolder) folder = temp_folder_new();
	g_autoptr(StoreReader) reader = store_reader_new(folder);
	g_autoptr(Store) store = NULL;

	for (guint i = 0; i < G_N_ELEMENTS(sizes); i++) {
		if (i % 5 == 0) {
			store_close(store);
			store = store_opened((StoreConfig){.directory = folder});
		}
		g_assert_null(window_after(reader, i).profile);
		store_fill(store, i + 1, 1, sizes[i]);

		g_autoptr(StoreReader) fresh = store_reader_new(folder);
		StoreWindow window = window_after(reader, i), again = window_after(fresh, i);

		g_assert_cmpuint(window.number, ==, i + 1);
		g_assert_cmpuint(window.skipped, ==, 0);
		g_assert_true(window.is_newest);
		assert_same_ids(window.profile, again.profile);
		assert_made_up(&window, sizes[i]);
		assert_made_up(&again, sizes[i]);
	}
	for (guint i = G_N_ELEMENTS(sizes); i--;) {
		StoreWindow window = window_after(reader, i);

		g_assert_cmpint(window.is_newest, ==, i + 1 == G_N_ELEMENTS(sizes));
		assert_made_up(&window, sizes[i]);
	}
}

static void add_scanned(void *profile, const Sample *sample)
{
	profile_add_sample(profile, sample, NULL);
}

static void ranges_and_matchers_select_as_in_memory(void)
{
	static char *texts[] = {NULL,
				"service=web",
				"{pid=~'1.*', thread!=pool}",
				"cpu=512",
				"event!=cpu-clock",
				"trace_id=3-2",
				"{size=64, service=data}",
				"trace_id="};
	static const char *const kept[] = {NULL, NULL, NULL, NULL, "cpu", "tid", LABEL_TRACE_ID};
	g_autoptr(TempFolder) folder = temp_folder_new();
	g_autoptr(Store) store =
		store_opened((StoreConfig){.directory = folder, .max_age = 240 * SECOND});
	g_autoptr(Profile) all = profile_new(PROFILE_TIMED);
	g_autoptr(GRand) random = g_rand_new_with_seed(1);

	for (guint number = 1; number <= 10; number++) {
		Profile *window = number % 2 ? window_with_everything(number, 30)
					     : window_made_up(number, 60);

		profile_copy(all, window, NULL);
		store_append(store, window);
		g_assert_true(store_flush(store));
	}
	g_assert_cmpuint(extent_of(folder).files, ==, 4);
	for (guint round = 0; round < 160; round++) {
		g_autoptr(Matchers) matchers = matchers_parse(
			(char *[]){texts[round / 2 % G_N_ELEMENTS(texts)], NULL}, NULL);
		/* Bounds that fall exactly on samples. */
		gint64 one = profile_sample(all, g_rand_int_range(random, 0, 600))->wall;
		gint64 other = profile_sample(all, g_rand_int_range(random, 0, 600))->wall;
		StoreQuery query = {
			.selection = {round % 7 ? MIN(one, other) : 0,
				      round % 9 ? MAX(one, other) : 0, matchers,
				      g_rand_int_range(random, 0, 32),
				      kept[g_rand_int_range(random, 0, G_N_ELEMENTS(kept))]}};

		/* Windows without an event that has counters are added up by a way of their own. */
		if (round % 3 == 0) {
			query.event = round % 4 < 2 ? "off-cpu" : EVENT_CPU_CLOCK;
			g_assert_true(matchers_add(
				matchers, round % 4 < 2 ? "event=off-cpu" : "event=cpu-clock",
				NULL));
		}

		g_autoptr(Profile) expected = profile_new(round % 2);
		g_autoptr(Profile) found = read_range(folder, query, round % 2, NULL);

		profile_copy(expected, all, &query.selection);
		assert_same_samples(found, expected);
	}
}

static void a_scan_gives_times_and_labels_without_stacks(void)
{
	g_autoptr(TempFolder) folder = temp_folder_new();
	g_autoptr(Store) store = store_opened((StoreConfig){.directory = folder});
	g_autoptr(StoreReader) reader = store_reader_new(folder);
	g_autoptr(Matchers) matchers = matchers_parse((char *[]){"event=cpu-clock", NULL}, NULL);
	g_autoptr(Profile) scanned = profile_new(PROFILE_TIMED);
	StoreQuery query = {.selection = {WINDOWS_EPOCH + SECOND, WINDOWS_EPOCH + 25 * SECOND,
					  .matchers = matchers}};
	StoreCoverage coverage;
	gint cancel = 1;

	store_fill(store, 1, 4, 100);
	g_assert_true(store_scan(reader, &query, scanned, add_scanned, scanned, &coverage, NULL));
	g_assert_cmpuint(profile_frame_count(scanned), ==, 1);
	g_assert_cmpuint(coverage.samples, ==, profile_sample_count(scanned));
	g_assert_cmpuint(coverage.samples, >, 150);
	g_assert_cmpint(coverage.covered, ==, 24 * SECOND);
	g_assert_cmpint(profile_span(scanned).start, ==, query.selection.from);
	query.selection.drop = MERGE_DROP_STACKS;

	g_autoptr(Profile) read = read_range(folder, query, PROFILE_TIMED, NULL);

	assert_same_samples(scanned, read);
	query.cancel = &cancel;
	g_assert_false(store_read(reader, &query, read, NULL, NULL));
}

/* Each window brings about 10 kB of new names, and a file holds 100 kB. */
static guint files_after_new_names(gboolean is_short_of_memory)
{
	g_autoptr(TempFolder) folder = temp_folder_new();
	g_autoptr(Store) store =
		store_opened((StoreConfig){.directory = folder, .dictionary_bytes = 100000});

	for (guint number = 0; number < 40; number++) {
		Profile *window = window_made_up(number + 1, 0);

		for (guint i = 0; i < 10; i++) {
			g_autofree char *name = g_strdup_printf("%01000u", number * 10 + i);
			FrameId frame = profile_add_frame(
				window, &(Frame){.name = profile_add_string(window, name)});

			profile_add_sample(window,
					   &(Sample){.stack = profile_add_call(window, 0, frame),
						     .wall = profile_span(window).start,
						     .count = 1},
					   NULL);
		}
		if (is_short_of_memory)
			store_shed(store);
		store_append(store, window);
		g_assert_true(store_flush(store));
	}

	g_autoptr(Profile) all = read_range(folder, (StoreQuery){0}, PROFILE_TIMED, NULL);

	g_assert_cmpuint(profile_sample_count(all), ==, 400);
	return extent_of(folder).files;
}

static void shedding_halves_the_dictionary_and_loses_nothing(void)
{
	guint usual = files_after_new_names(FALSE), shed = files_after_new_names(TRUE);

	g_assert_cmpuint(shed, >, usual);
	g_assert_cmpuint(shed, <=, 3 * usual);
}

static void distinct_attributes_do_not_fill_the_dictionary(void)
{
	g_autoptr(TempFolder) folder = temp_folder_new();
	g_autoptr(Store) store =
		store_opened((StoreConfig){.directory = folder, .dictionary_bytes = 1000});

	for (guint number = 0; number < 10; number++) {
		Profile *window = window_made_up(number + 1, 0);

		for (guint i = 0; i < 1000; i++) {
			g_autofree char *id = g_strdup_printf("%032x", number * 1000 + i);

			profile_add_sample(window,
					   &(Sample){.attributes = profile_add_label(
							     window, 0, LABEL_TRACE_ID, id),
						     .wall = profile_span(window).start,
						     .count = 1},
					   NULL);
		}
		store_append(store, window);
		g_assert_true(store_flush(store));
	}
	g_assert_cmpuint(extent_of(folder).files, ==, 1);

	g_autoptr(Matchers) matchers = matchers_parse((char *[]){"trace_id=~0+1234", NULL}, NULL);
	g_autoptr(Profile) one = read_range(folder, (StoreQuery){.selection.matchers = matchers},
					    PROFILE_TOTALS, NULL);

	g_assert_cmpuint(profile_sample_count(one), ==, 1);
	g_assert_cmpuint(profile_string_count(one), <, 20);
}

/* The weight of cpu-clock, by the service and the name of the outermost frame. */
static GHashTable *weigh_subtrees(const Profile *profile, gint64 *total, guint64 *count)
{
	GHashTable *weights = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);

	for (guint32 i = 0; i < profile_sample_count(profile); i++) {
		const Sample *sample = profile_sample(profile, i);
		StackId root = sample->stack;

		while (profile_stack(profile, root).caller)
			root = profile_stack(profile, root).caller;

		char *key = g_strconcat(
			profile_label(profile, sample->labels, LABEL_PROCESS), ";",
			profile_string(
				profile,
				profile_frame(profile, profile_stack(profile, root).frame)->name),
			NULL);

		g_hash_table_insert(
			weights, key,
			GSIZE_TO_POINTER(GPOINTER_TO_SIZE(g_hash_table_lookup(weights, key)) +
					 sample->weight));
		*total += sample->weight;
		*count += sample->count;
	}
	return weights;
}

static void thinning_keeps_totals_exact_and_subtrees_close(void)
{
	g_autoptr(TempFolder) folder = temp_folder_new();
	g_autoptr(Store) store = store_opened((StoreConfig){.directory = folder});
	StoreQuery query = {.selection.drop = MERGE_DROP_DETAIL,
			    .event = EVENT_CPU_CLOCK,
			    .max_stacks = 100000};
	gint64 totals[2] = {0};
	guint64 counts[2] = {0};

	store_fill(store, 1, 4, 2500);

	g_autoptr(Profile) exact = read_range(folder, query, PROFILE_TOTALS, NULL);

	query.max_stacks = 500;

	g_autoptr(Profile) thin = read_range(folder, query, PROFILE_TOTALS, NULL);
	g_autoptr(GHashTable) expected = weigh_subtrees(exact, &totals[0], &counts[0]);
	g_autoptr(GHashTable) found = weigh_subtrees(thin, &totals[1], &counts[1]);
	g_autoptr(GList) keys = g_hash_table_get_keys(expected);

	g_assert_null(profile_comments(exact)[0]);
	g_assert_nonnull(strstr(profile_comments(thin)[0], "too many stacks"));
	g_assert_cmpuint(profile_sample_count(exact), >, 5000);
	g_assert_cmpuint(profile_sample_count(thin), <=, 510);
	g_assert_cmpint(totals[1], ==, totals[0]);
	g_assert_cmpuint(counts[1], ==, counts[0]);
	for (const GList *key = keys; key; key = key->next) {
		gint64 error = (gint64)(GPOINTER_TO_SIZE(g_hash_table_lookup(found, key->data)) -
					GPOINTER_TO_SIZE(g_hash_table_lookup(expected, key->data)));

		g_assert_cmpint(ABS(error), <, 2 * totals[0] / query.max_stacks);
	}
}

/* A sample every 100 ms. At monotonic second `step_at` the wall clock moves by `step` seconds. */
static void store_with_step(const char *folder, int step_at, int step)
{
	g_autoptr(Store) store = store_opened((StoreConfig){.directory = folder});

	for (gint64 start = 0; start < 60 * SECOND; start += WINDOW_LENGTH) {
		Profile *window = window_made_up(2, 0);

		for (gint64 time = start; time < start + WINDOW_LENGTH; time += SECOND / 10) {
			gint64 wall = WINDOWS_EPOCH + time +
				      (time >= step_at * SECOND ? step * SECOND : 0);

			if (time == start)
				profile_set_span(window, (ProfileSpan){wall, WINDOW_LENGTH});
			profile_add_sample(window,
					   &(Sample){.time = time, .wall = wall, .count = 1}, NULL);
		}
		store_append(store, window);
	}
}

static void a_range_that_passed_twice_gives_both_passes(void)
{
	static const struct {
		int step_at, step, from, to, samples;
		gboolean repeated;
	} cases[] = {
		{25, -3, 22, 25, 60, TRUE},  {25, -3, 25, 30, 50, FALSE},
		{25, -3, 0, 22, 220, FALSE}, {30, -20, 15, 16, 20, TRUE},
		{35, -30, 0, 60, 600, TRUE}, {25, 100, 0, 200, 600, FALSE},
		{0, 0, 0, 60, 600, FALSE},
	};

	for (guint i = 0; i < G_N_ELEMENTS(cases); i++) {
		g_autoptr(TempFolder) folder = temp_folder_new();
		StoreQuery query = {.selection = {.from = WINDOWS_EPOCH + cases[i].from * SECOND,
						  .to = WINDOWS_EPOCH + cases[i].to * SECOND}};
		StoreCoverage coverage;

		store_with_step(folder, cases[i].step_at, cases[i].step);

		g_autoptr(Profile) profile = read_range(folder, query, PROFILE_TOTALS, &coverage);

		g_assert_cmpuint(coverage.samples, ==, cases[i].samples);
		g_assert_cmpint(coverage.repeated, ==, cases[i].repeated);
		g_assert_cmpint(profile_comments(profile)[0] != NULL, ==, cases[i].repeated);
	}
}

static void disk_and_queue_together_hold_each_sample_once(void)
{
	g_autoptr(TempFolder) folder = temp_folder_new();
	g_autoptr(Store) store = store_opened((StoreConfig){.directory = folder});

	for (guint number = 1; number <= 30; number++) {
		g_autoptr(Profile) queued = profile_new(PROFILE_TIMED);

		store_append(store, window_made_up(number, 20));

		StoreQuery query = {.before = store_copy_queued(store, NULL, queued)};

		if (number % 3 == 0)
			store_flush(store);

		g_autoptr(Profile) stored = read_range(folder, query, PROFILE_TIMED, NULL);

		g_assert_cmpuint(profile_sample_count(stored) + profile_sample_count(queued), ==,
				 number * 20UL);
	}
}

static void the_size_limit_deletes_the_oldest_files(void)
{
	g_autoptr(TempFolder) folder = temp_folder_new();
	g_autoptr(Store) store =
		store_opened((StoreConfig){.directory = folder, .max_bytes = 300000});
	g_autoptr(StoreReader) reader = store_reader_new(folder);

	for (guint number = 1; number <= 50; number++) {
		store_fill(store, number, 1, 400);
		g_assert_cmpuint(extent_of(folder).bytes, <=, 300000);
		g_assert_cmpuint(store_stats(store).bytes, ==, extent_of(folder).bytes);
	}

	StoreExtent extent = extent_of(folder);
	StoreWindow window = window_after(reader, 1);

	g_assert_cmpuint(extent.bytes, >, 240000);
	g_assert_cmpuint(extent.first, >, 2);
	g_assert_cmpuint(extent.last, ==, 50);
	g_assert_cmpuint(window.number, ==, extent.first);
	g_assert_cmpuint(window.skipped, ==, extent.first - 2);
	assert_made_up(&window, 400);
}

static void the_age_limit_deletes_files_but_never_reuses_a_number(void)
{
	g_autoptr(TempFolder) folder = temp_folder_new();
	StoreConfig config = {.directory = folder, .max_age = 160 * SECOND};
	g_autoptr(Store) store = store_opened(config);

	store_fill(store, 1, 6, 5);
	store_close(store);
	for (guint first = 1; first <= 5; first += 2) {
		g_autofree char *path = folder_path(folder, first, FALSE);

		g_assert_no_errno(utime(path, &(struct utimbuf){0, time(NULL) - 200}));
	}
	store_close(store_opened(config));
	store = store_opened(config);
	store_fill(store, 7, 1, 5);
	g_assert_cmpuint(extent_of(folder).first, ==, 7);
}

static void cursors_outlive_the_writer(void)
{
	g_autoptr(TempFolder) folder = temp_folder_new();
	g_autoptr(Store) store = store_opened((StoreConfig){.directory = folder});
	g_autofree char *path = folder_path(folder, 1, FALSE);
	int watch = store_watch(store, NULL);
	eventfd_t commits = 0;

	store_fill(store, 1, 3, 5);
	g_assert_no_errno(eventfd_read(watch, &commits));
	g_assert_cmpuint(commits, ==, 3);
	g_assert_true(store_cursor_save(folder, "otlp=http://a/../b", 4, NULL));
	store_close(store);
	g_assert_no_errno(unlink(path));
	store = store_opened((StoreConfig){.directory = folder});
	g_assert_cmpuint(store_cursor_load(folder, "otlp=http://a/../b"), ==, 4);
	g_assert_cmpuint(store_cursor_load(folder, "parca"), ==, 0);
	store_fill(store, 4, 1, 5);
}

static void assert_refused(const char *folder, const char *reason)
{
	g_autoptr(GError) error = NULL;

	g_assert_null(store_open(&(StoreConfig){.directory = folder}, &error));
	g_assert_nonnull(strstr(error->message, reason));
}

static guint mode_of(const char *path)
{
	struct stat status;

	g_assert_no_errno(stat(path, &status));
	return status.st_mode & 07777;
}

static void the_folder_is_private_and_has_one_writer(void)
{
	g_autoptr(TempFolder) parent = temp_folder_new();
	g_autofree char *folder = g_build_filename(parent, "new", "store", NULL);
	g_autofree char *path = folder_path(folder, 1, FALSE);
	Store *store = store_opened((StoreConfig){.directory = folder});

	store_fill(store, 1, 1, 5);
	g_assert_cmpuint(mode_of(folder), ==, 0700);
	g_assert_cmpuint(mode_of(path), ==, 0600);
	g_assert_true(extent_of(folder).has_writer);
	assert_refused(folder, "another agent");
	store_close(store);
	g_assert_false(extent_of(folder).has_writer);
	assert_refused(path, "not a folder");

	g_assert_no_errno(chmod(folder, 0777));
	store_close(store_opened((StoreConfig){.directory = folder}));
	g_assert_cmpuint(mode_of(folder), ==, 0700);
	g_assert_no_errno(chmod(parent, 01777));
	assert_refused(parent, "other users can write");
	g_assert_cmpuint(mode_of(parent), ==, 01777);
}

static void a_folder_of_another_user_is_refused(void)
{
	g_autoptr(TempFolder) folder = temp_folder_new();

	if (chown(folder, geteuid() + 1, -1))
		g_test_skip("giving a folder away needs root");
	else
		assert_refused(folder, "belongs to user");
}

#define ADD(test) g_test_add_func("/store/" #test, test)

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	ADD(windows_come_back_whole_and_always_the_same);
	ADD(ranges_and_matchers_select_as_in_memory);
	ADD(a_scan_gives_times_and_labels_without_stacks);
	ADD(shedding_halves_the_dictionary_and_loses_nothing);
	ADD(distinct_attributes_do_not_fill_the_dictionary);
	ADD(thinning_keeps_totals_exact_and_subtrees_close);
	ADD(a_range_that_passed_twice_gives_both_passes);
	ADD(disk_and_queue_together_hold_each_sample_once);
	ADD(the_size_limit_deletes_the_oldest_files);
	ADD(the_age_limit_deletes_files_but_never_reuses_a_number);
	ADD(cursors_outlive_the_writer);
	ADD(the_folder_is_private_and_has_one_writer);
	ADD(a_folder_of_another_user_is_refused);
	return g_test_run();
}
