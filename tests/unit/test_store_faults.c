/* The store under kills, damage, a full disk, no descriptors and a stuck reader. */
#include <fcntl.h>
#include <sched.h>
#include <sqlite3.h>
#include <sys/mount.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "base/fd.h"
#include "store/file.h"
#include "store/folder.h"
#include "support/stores.h"

#define SAMPLES 40

/* Asserts that every window is intact, and returns how many there are. */
static guint count_intact(const char *folder, guint sample_count)
{
	g_autoptr(StoreReader) reader = store_reader_new(folder);
	guint count = 0;

	for (StoreWindow window = {0}; (window = window_after(reader, window.number)).profile;
	     count++)
		assert_made_up(&window, sample_count);
	return count;
}

/* Writes without pause, and reports each window that the store calls saved. */
static G_NORETURN void write_until_killed(const char *folder, int report)
{
	Store *store = store_opened((StoreConfig){.directory = folder, .max_age = 240 * SECOND});

	for (guint64 number = store_stats(store).committed + 1;; number++) {
		store_fill(store, number, 1, SAMPLES);
		g_assert_cmpint(write(report, &number, sizeof(number)), ==, sizeof(number));
	}
}

static void sigkill_never_loses_a_saved_window(void)
{
	g_autoptr(TempFolder) folder = temp_folder_new();
	g_autoptr(GRand) random = g_rand_new_with_seed(9);
	guint64 saved = 0;

	for (guint round = 0; round < 40; round++) {
		int report[2], status;

		g_assert_no_errno(pipe(report));

		pid_t child = fork();

		if (!child)
			write_until_killed(folder, report[1]);
		g_assert_no_errno(child);
		close(report[1]);
		if (round % 8)
			g_assert_cmpint(read(report[0], &saved, sizeof(saved)), ==, sizeof(saved));
		g_usleep(g_rand_int_range(random, 0, 8000));
		kill(child, SIGKILL);
		waitpid(child, &status, 0);
		g_assert_true(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL);
		while (read(report[0], &saved, sizeof(saved)) > 0)
			;
		close(report[0]);
		/* A reader and a writer take turns at finding the half-made write. */
		if (round % 2)
			g_assert_cmpuint(extent_of(folder).last, >=, saved);
	}
	g_assert_cmpuint(count_intact(folder, SAMPLES), ==, extent_of(folder).last);
	g_assert_cmpuint(extent_of(folder).damaged_files, ==, 0);
}

static void closing_saves_what_is_queued(void)
{
	g_autoptr(TempFolder) folder = temp_folder_new();
	Store *store = store_opened((StoreConfig){.directory = folder});

	for (guint number = 1; number <= 20; number++)
		store_append(store, window_made_up(number, SAMPLES));
	store_close(store);
	g_assert_cmpuint(count_intact(folder, SAMPLES), ==, 20);
}

static void hear(void *heard, const char *message)
{
	g_string_append_printf(heard, "%s\n", message);
}

typedef enum {
	HARM_HEADER,
	HARM_CUT,
	HARM_EMPTY,
	HARM_COUNT
} Harm;

static void harm_file(const char *folder, guint64 first, Harm harm)
{
	g_autofree char *path = folder_path(folder, first, FALSE), *bytes = NULL;
	gsize size;

	g_assert_true(g_file_get_contents(path, &bytes, &size, NULL));
	if (harm == HARM_HEADER)
		memset(bytes, 'x', 100);
	else
		size = harm == HARM_CUT ? size / 2 : 0;
	g_assert_true(g_file_set_contents(path, bytes, (gssize)size, NULL));
}

/* Three files, which start at windows 1, 3 and 5. */
static TempFolder *three_files(void)
{
	TempFolder *folder = temp_folder_new();
	g_autoptr(Store) store =
		store_opened((StoreConfig){.directory = folder, .max_age = 160 * SECOND});

	store_fill(store, 1, 6, 500);
	return folder;
}

static void a_query_sets_a_damaged_file_aside_and_reads_the_rest(void)
{
	for (Harm harm = 0; harm < HARM_COUNT; harm++) {
		g_autoptr(TempFolder) folder = three_files();
		g_autoptr(StoreReader) reader = store_reader_new(folder);
		g_autoptr(Profile) profile = profile_new(PROFILE_TOTALS);
		g_autofree char *aside = folder_path(folder, 3, TRUE);
		StoreCoverage coverage;

		harm_file(folder, 3, harm);
		g_assert_true(store_read(reader, &(StoreQuery){0}, profile, &coverage, NULL));
		g_assert_cmpuint(coverage.windows, >=, 4);
		g_assert_cmpuint(coverage.damaged_files, ==, 1);
		g_assert_nonnull(strstr(profile_comments(profile)[0], aside));
		g_assert_true(g_file_test(aside, G_FILE_TEST_EXISTS));
		g_assert_cmpuint(count_intact(folder, 500), ==, 4);
	}
}

static void the_writer_sets_a_damaged_file_aside_and_skips_its_numbers(void)
{
	static const Harm harms[] = {HARM_HEADER, HARM_CUT};

	for (guint i = 0; i < G_N_ELEMENTS(harms); i++) {
		g_autoptr(TempFolder) folder = three_files();
		g_autoptr(GString) heard = g_string_new(NULL);

		harm_file(folder, 5, harms[i]);

		g_autoptr(Store) store = store_opened(
			(StoreConfig){.directory = folder, .notice = hear, .context = heard});

		g_assert_nonnull(strstr(heard->str, "set aside"));
		g_assert_cmpuint(store_stats(store).damaged_files, ==, 1);
		store_fill(store, 5 + FILE_MAX_WINDOWS, 1, 500);
		g_assert_cmpuint(count_intact(folder, 500), ==, 5);
	}
}

static sqlite3 *run_on_file(const char *folder, guint64 first, const char *sql)
{
	g_autofree char *path = folder_path(folder, first, FALSE);
	sqlite3 *db;

	g_assert_cmpint(sqlite3_open(path, &db), ==, SQLITE_OK);
	g_assert_cmpint(sqlite3_exec(db, sql, NULL, NULL, NULL), ==, SQLITE_OK);
	return db;
}

static void a_flipped_bit_is_mended(void)
{
	g_autoptr(BlobWriter) writer = blob_writer_new();
	ZSTD_DCtx *zstd = ZSTD_createDCtx();

	for (guint i = 0; i < 200; i++)
		blob_put(writer, i * i % 1000);

	g_autoptr(GBytes) blob = blob_finish(writer);
	g_autoptr(GBytes) expected = blob_unpack(zstd, blob, STORE_FORMAT_VERSION);
	gsize size = g_bytes_get_size(blob);

	for (gsize bit = 0; bit < size * 8; bit++) {
		guint8 *bytes = g_memdup2(g_bytes_get_data(blob, NULL), size);

		bytes[bit / 8] ^= 1 << bit % 8;

		g_autoptr(GBytes) harmed = g_bytes_new_take(bytes, size);
		g_autoptr(GBytes) found = blob_unpack(zstd, harmed, STORE_FORMAT_VERSION);

		g_assert_true(found && g_bytes_equal(found, expected));
	}
	ZSTD_freeDCtx(zstd);
}

static void worse_damage_to_a_window_costs_that_window(void)
{
	static const char *const harms[] = {
		"UPDATE windows SET samples = zeroblob(99) WHERE number = 2",
		"UPDATE windows SET times = substr(times, 9) WHERE number = 2",
		"UPDATE windows SET threads = NULL WHERE number = 2",
		"UPDATE windows SET stacks = zeroblob(99) WHERE number = 2",
		"DELETE FROM windows WHERE number = 2 -- with its stacks",
	};

	for (guint i = 0; i < G_N_ELEMENTS(harms); i++) {
		g_autoptr(TempFolder) folder = temp_folder_new();
		g_autoptr(Store) store = store_opened((StoreConfig){.directory = folder});
		g_autoptr(StoreReader) reader = store_reader_new(folder);
		g_autoptr(Profile) profile = profile_new(PROFILE_TIMED);
		StoreCoverage coverage;

		store_fill(store, 1, 4, 200);
		sqlite3_close(run_on_file(folder, 1, harms[i]));
		g_assert_true(store_read(reader, &(StoreQuery){0}, profile, &coverage, NULL));
		g_assert_cmpuint(profile_sample_count(profile), ==, 600);
		g_assert_cmpuint(coverage.damaged_windows, ==, 1);
		g_assert_cmpint(coverage.covered, ==, 3 * WINDOW_LENGTH);
		g_assert_nonnull(strstr(profile_comments(profile)[0], "1 window(s)"));

		StoreWindow next = window_after(reader, 1);

		g_assert_cmpuint(next.skipped, ==, 1);
		profile_free(next.profile);
		/* Stacks that it was the first to have are marked where they come again. */
		if (strstr(harms[i], "stacks"))
			g_assert_cmpuint(profile_find_string(profile, STORE_DAMAGED), >, 0);
		else if (!strstr(harms[i], "threads"))
			g_assert_cmpuint(count_intact(folder, 200), ==, 3);
	}
}

static void a_deleted_folder_is_made_again_and_keeps_one_writer(void)
{
	g_autoptr(TempFolder) folder = temp_folder_new();
	g_autoptr(Store) store = store_opened((StoreConfig){.directory = folder});
	g_autofree char *lock = g_build_filename(folder, "lock", NULL);
	const StoreConfig second = {.directory = folder};

	store_fill(store, 1, 2, SAMPLES);
	g_assert_no_errno(unlink(lock));
	g_assert_null(store_open(&second, NULL));
	store_fill(store, 3, 1, SAMPLES);
	g_assert_true(extent_of(folder).has_writer);
	g_assert_cmpuint(count_intact(folder, SAMPLES), ==, 3);

	temp_folder_free(g_strdup(folder));
	store_fill(store, 4, 1, SAMPLES);
	g_assert_null(store_open(&second, NULL));
	g_assert_cmpuint(count_intact(folder, SAMPLES), ==, 1);

	/* If another is quicker to make it, the folder and its numbers are that one's. */
	temp_folder_free(g_strdup(folder));

	Store *rival = store_opened(second);

	store_fill(rival, 1, 6, SAMPLES);
	store_append(store, window_made_up(1, 1));
	g_assert_false(store_flush(store));
	g_assert_nonnull(strstr(store_stats(store).problem, "another agent is already using"));
	store_close(rival);
	g_assert_false(store_flush(store));
	g_assert_cmpuint(count_intact(folder, SAMPLES), ==, 6);
}

static void a_start_says_what_retention_deletes(void)
{
	g_autoptr(TempFolder) folder = three_files();
	g_autoptr(GString) heard = g_string_new(NULL);

	store_close(
		store_opened((StoreConfig){.directory = folder, .notice = hear, .context = heard}));
	g_assert_cmpstr(heard->str, ==, "");
	store_close(store_opened((StoreConfig){
		.directory = folder, .max_bytes = 1000, .notice = hear, .context = heard}));
	g_assert_true(g_regex_match_simple(
		"^deleted the history up to .*2 file.* --max-disk is 1.0 kB", heard->str, 0, 0));
}

static void a_newer_format_is_refused_and_left_alone(void)
{
	g_autoptr(TempFolder) folder = three_files();
	g_autoptr(StoreReader) reader = store_reader_new(folder);
	g_autofree char *path = folder_path(folder, 3, FALSE);
	g_autoptr(GError) writing = NULL;
	g_autoptr(GError) reading = NULL;

	sqlite3_close(run_on_file(folder, 3, "PRAGMA user_version = 3; DROP TABLE summary"));
	g_assert_null(store_open(&(StoreConfig){.directory = folder, .max_bytes = 1}, &writing));
	g_assert_false(store_extent(reader, &(StoreExtent){0}, &reading));
	g_assert_nonnull(strstr(writing->message, "format version 3"));
	g_assert_cmpstr(reading->message, ==, writing->message);
	g_assert_true(g_file_test(path, G_FILE_TEST_EXISTS));
}

static void a_stuck_reader_or_a_deleted_file_does_not_stop_the_writer(void)
{
	g_autoptr(TempFolder) folder = temp_folder_new();
	g_autoptr(Store) store = store_opened((StoreConfig){.directory = folder});
	g_autofree char *path = folder_path(folder, 1, FALSE);

	store_fill(store, 1, 2, SAMPLES);
	g_assert_no_errno(unlink(path));
	store_fill(store, 3, 2, SAMPLES);

	sqlite3 *stuck = run_on_file(folder, 3, "BEGIN; SELECT * FROM summary");

	store_fill(store, 5, 2, SAMPLES);
	sqlite3_close(stuck);
	g_assert_cmpuint(count_intact(folder, SAMPLES), ==, 4);
}

static void writing_resumes_when_there_are_descriptors_again(void)
{
	g_autoptr(TempFolder) folder = temp_folder_new();
	g_autoptr(Store) store = store_opened((StoreConfig){.directory = folder});
	struct rlimit before;

	store_fill(store, 1, 1, SAMPLES);
	g_assert_no_errno(getrlimit(RLIMIT_NOFILE, &before));
	g_assert_no_errno(setrlimit(RLIMIT_NOFILE, &(struct rlimit){0, before.rlim_max}));
	store_append(store, window_made_up(2, SAMPLES));

	gboolean flushed = store_flush(store);
	StoreStats stats = store_stats(store);

	g_assert_no_errno(setrlimit(RLIMIT_NOFILE, &before));
	g_assert_false(flushed);
	g_assert_nonnull(strstr(stats.problem, "Too many open files"));
	store_fill(store, 3, 1, SAMPLES);
	g_assert_cmpuint(count_intact(folder, SAMPLES), ==, 3);
}

static gboolean mount_small_disk(const char *folder)
{
	if (!unshare(CLONE_NEWNS) && !mount("none", "/", NULL, MS_REC | MS_PRIVATE, NULL) &&
	    !mount("small", folder, "tmpfs", 0, "size=1m"))
		return TRUE;
	g_test_skip("mounting a tmpfs needs root");
	return FALSE;
}

static void fill_disk(const char *path)
{
	g_auto(Fd) fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);

	while (write(fd, (char[4096]){0}, 4096) > 0)
		;
}

static void a_full_disk_is_reported_and_outlived(void)
{
	g_autoptr(TempFolder) folder = temp_folder_new();
	g_autofree char *ballast = g_build_filename(folder, "ballast", NULL);
	g_autoptr(GString) heard = g_string_new(NULL);

	if (!mount_small_disk(folder))
		return;

	Store *store =
		store_opened((StoreConfig){.directory = folder, .notice = hear, .context = heard});

	store_fill(store, 1, 3, SAMPLES);
	fill_disk(ballast);
	for (guint number = 4; number <= 150; number++) {
		store_append(store, window_made_up(number, SAMPLES));
		g_assert_false(store_flush(store));
	}

	StoreStats stats = store_stats(store);

	g_assert_nonnull(strstr(stats.problem, "the disk is full"));
	g_assert_cmpuint(stats.lost_windows, >, 0);
	g_assert_cmpuint(stats.lost_windows + stats.queued, ==, 147);
	g_assert_cmpuint(stats.lost[STORE_LOST_DISK_FULL], ==, stats.lost_windows * SAMPLES);
	g_assert_cmpuint(count_intact(folder, SAMPLES), ==, 3);

	/* With no further call, the store's own timer must try again. */
	g_assert_no_errno(unlink(ballast));
	while (store_stats(store).queued)
		g_usleep(20000);
	stats = store_stats(store);
	store_close(store);
	g_assert_cmpstr(stats.problem, ==, "");
	g_assert_cmpuint(count_intact(folder, SAMPLES), ==, 150 - stats.lost_windows);
	g_assert_true(g_regex_match_simple(
		"^history is not being saved.*\nhistory is being saved again\n$", heard->str, 0,
		0));
	g_assert_no_errno(umount(folder));
}

static void a_store_that_fills_its_disk_makes_room(void)
{
	g_autoptr(TempFolder) folder = temp_folder_new();

	if (!mount_small_disk(folder))
		return;

	Store *store = store_opened((StoreConfig){.directory = folder});

	for (guint number = 1; number <= 80; number++) {
		store_append(store, window_made_up(number, 1000));
		g_assert_true(store_flush(store) || store_flush(store));
	}
	store_close(store);
	g_assert_cmpuint(extent_of(folder).first, >, 1);
	g_assert_cmpuint(extent_of(folder).last, ==, 80);
	g_assert_no_errno(umount(folder));
}

#define ADD(test) g_test_add_func("/store/" #test, test)

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	ADD(sigkill_never_loses_a_saved_window);
	ADD(closing_saves_what_is_queued);
	ADD(a_query_sets_a_damaged_file_aside_and_reads_the_rest);
	ADD(the_writer_sets_a_damaged_file_aside_and_skips_its_numbers);
	ADD(a_flipped_bit_is_mended);
	ADD(worse_damage_to_a_window_costs_that_window);
	ADD(a_deleted_folder_is_made_again_and_keeps_one_writer);
	ADD(a_start_says_what_retention_deletes);
	ADD(a_newer_format_is_refused_and_left_alone);
	ADD(a_stuck_reader_or_a_deleted_file_does_not_stop_the_writer);
	ADD(writing_resumes_when_there_are_descriptors_again);
	ADD(a_full_disk_is_reported_and_outlived);
	ADD(a_store_that_fills_its_disk_makes_room);
	return g_test_run();
}
