/*
 * Pins the format on disk. If this fails, stores that users have would be misread: raise
 * STORE_FORMAT_VERSION, keep reading the old dump, and add a new one, which
 * `build/unit/test_store_format --dump` prints.
 */
#include <sqlite3.h>
#include <stdio.h>

#include "push/destination.h"
#include "store/cursors.h"
#include "store/file.h"
#include "store/folder.h"
#include "store/transfer.h"
#include "support/stores.h"

#define DATA "tests/unit/data/"
#define DUMP_PATH DATA "store_v" G_STRINGIFY(STORE_FORMAT_VERSION) ".sql"
#define WINDOWS 3
#define SAMPLES 10

static const char dump_sql[] =
	"SELECT 'PRAGMA application_id = ' || application_id || ';' FROM pragma_application_id;"
	"SELECT 'PRAGMA user_version = ' || user_version || ';' FROM pragma_user_version;"
	"SELECT sql || ';' FROM sqlite_schema;"
	"SELECT printf('INSERT INTO summary VALUES (%d, %d, %d, %d, %d, %d);',"
	" first, last, earliest, latest, newest_end, samples) FROM summary;"
	"SELECT printf('INSERT INTO windows VALUES (%d, %d, %d, %s, %s, %s, %s, %s);', number, earliest,"
	" latest, quote(shown(threads)), quote(shown(stacks)), quote(shown(samples)),"
	" quote(shown(times)), quote(shown(attributes))) FROM windows;";

static int append_line(void *text, G_GNUC_UNUSED int count, char **values,
		       G_GNUC_UNUSED char **names)
{
	g_string_append_printf(text, "%s\n", values[0]);
	return 0;
}

static void show_as_stored(sqlite3_context *call, G_GNUC_UNUSED int count, sqlite3_value **values)
{
	sqlite3_result_value(call, values[0]);
}

/* Another release of zstd may pack the same bytes differently. */
static void show_unpacked(sqlite3_context *call, G_GNUC_UNUSED int count, sqlite3_value **values)
{
	char bytes[16384];
	gsize size = ZSTD_decompress(bytes, sizeof(bytes), sqlite3_value_blob(values[0]),
				     sqlite3_value_bytes(values[0]) - sizeof(guint32));

	g_assert_false(ZSTD_isError(size));
	sqlite3_result_blob64(call, bytes, size, SQLITE_TRANSIENT);
}

static char *run_sql(const char *folder, const char *sql, gboolean unpacked)
{
	g_autofree char *path = folder_path(folder, 1, FALSE);
	GString *text = g_string_new(NULL);
	sqlite3 *db;

	g_assert_cmpint(sqlite3_open(path, &db), ==, SQLITE_OK);
	sqlite3_create_function(db, "shown", 1, SQLITE_UTF8, NULL,
				unpacked ? show_unpacked : show_as_stored, NULL, NULL);
	g_assert_cmpint(sqlite3_exec(db, sql, append_line, text, NULL), ==, SQLITE_OK);
	sqlite3_close(db);
	return g_string_free(text, FALSE);
}

static char *dump_of_new_store(gboolean unpacked)
{
	g_autoptr(TempFolder) folder = temp_folder_new();
	g_autoptr(Store) store = store_opened((StoreConfig){.directory = folder});

	for (guint number = 1; number <= WINDOWS; number++)
		store_append(store, window_with_everything(number, SAMPLES));
	g_assert_true(store_flush(store));
	return run_sql(folder, dump_sql, unpacked);
}

static TempFolder *saved_store(const char *dump)
{
	TempFolder *folder = temp_folder_new();
	g_autofree char *sql = NULL;

	g_assert_true(g_file_get_contents(dump, &sql, NULL, NULL));
	g_free(run_sql(folder, sql, FALSE));
	return folder;
}

static void a_saved_store_still_reads_the_same(void)
{
	g_autoptr(TempFolder) folder = saved_store(DUMP_PATH);
	g_autoptr(StoreReader) reader = store_reader_new(folder);

	for (guint after = 0; after < WINDOWS; after++) {
		g_autoptr(Profile) stored = window_after(reader, after).profile;
		g_autoptr(Profile) original = window_with_everything(after + 1, SAMPLES);
		g_autofree char *found = profile_as_text(stored),
				*expected = profile_as_text(original);

		g_assert_cmpstr(found, ==, expected);
	}
}

static void a_new_store_is_written_the_same(void)
{
	g_autoptr(TempFolder) folder = saved_store(DUMP_PATH);
	g_autofree char *saved = run_sql(folder, dump_sql, TRUE), *fresh = dump_of_new_store(TRUE);

	g_assert_cmpstr(fresh, ==, saved);
}

static void format_1_opens_beside_format_2(void)
{
	g_autoptr(TempFolder) folder = saved_store(DATA "store_v1.sql");
	g_autoptr(Store) store = store_opened((StoreConfig){.directory = folder});
	g_autoptr(StoreReader) reader = store_reader_new(folder);

	store_fill(store, WINDOWS + 1, 2, SAMPLES);
	for (guint after = 0; after < WINDOWS + 2; after++) {
		StoreWindow window = window_after(reader, after);

		assert_made_up(&window, SAMPLES);
	}
}

static char *data_file(const char *name, gsize *size)
{
	g_autofree char *path = g_build_filename(DATA "store_0.1.0", name, NULL);
	char *bytes;

	g_assert_true(g_file_get_contents(path, &bytes, size, NULL));
	return bytes;
}

static void copy_data_file(const char *name, const char *folder)
{
	g_autofree char *path = g_build_filename(folder, name, NULL);
	gsize size;
	g_autofree char *bytes = data_file(name, &size);

	g_assert_true(g_file_set_contents(path, bytes, (gssize)size, NULL));
}

/* `samples` is what 0.1.0's own query listed, as "WALL CPU WEIGHT DEPTH LEAF" for each. */
static void the_folder_of_a_real_0_1_0_agent_opens_whole(void)
{
	g_autoptr(TempFolder) folder = temp_folder_new();
	g_autoptr(GPtrArray) pushed =
		destinations_parse((char *[]){"otlp=http://127.0.0.1:24318", NULL}, NULL);
	g_autofree char *expected = data_file("samples", NULL);
	g_autoptr(GString) found = g_string_new(NULL);
	g_autoptr(Profile) profile = profile_new(PROFILE_TIMED);

	copy_data_file("000000000001.db", folder);
	copy_data_file("cursor-6fb1a77508f3379d", folder);

	g_autoptr(Store) store = store_opened((StoreConfig){.directory = folder});
	g_autoptr(StoreReader) reader = store_reader_new(folder);

	store_fill(store, 3, 1, SAMPLES);
	g_assert_true(store_read(reader, &(StoreQuery){.before = 3}, profile, NULL, NULL));
	for (guint32 i = 0; i < profile_sample_count(profile); i++) {
		const Sample *sample = profile_sample(profile, i);
		const Frame *leaf =
			profile_frame(profile, profile_stack(profile, sample->stack).frame);
		guint depth = 0;

		for (StackId id = sample->stack; id; id = profile_stack(profile, id).caller)
			depth++;
		g_string_append_printf(found, "%ld %u %ld %u %s\n", sample->wall, sample->cpu,
				       sample->weight, depth, profile_string(profile, leaf->name));
	}
	g_assert_cmpstr(found->str, ==, expected);

	/* Its first window had been delivered, and its second had not. */
	g_assert_cmpuint(store_cursor_load(folder, ((Destination *)pushed->pdata[0])->cursor), ==,
			 2);
	for (guint64 number = 2; number <= 3; number++) {
		StoreWindow window = window_after(reader, number - 1);

		g_assert_cmpuint(window.number, ==, number);
		profile_free(window.profile);
	}
}

#define BYTES(text) g_bytes_new_static(text, sizeof(text) - 1)

/* Each list has a field or a column too many, and each blob goes on after its end. */
static void what_a_newer_writer_adds_is_passed_over(void)
{
	g_auto(PackedWindow) row = {
		.parts = {
			/* No strings or sets; one thread of four fields. */
			BYTES("\1\0"
			      "\1\0"
			      "\0\1\4"
			      "\0\7\1\77"
			      "more"),
			/* The string f; one frame of ten fields, whose kind is 99; one stack. */
			BYTES("\1\1f\0"
			      "\1\1\12"
			      "\2\0\0\0\143\0\5\0\4\77"
			      "\1\1\0\0"
			      "more"),
			/* An event of four fields; no passes or comments; one sample in eleven
			   columns. */
			BYTES("\1\1"
			      "\1e\0t\0u\0\4\11\0\0\77\0"
			      "\0\0"
			      "\1\13"
			      "\0\1\1\0\0\0\0\0\0\0\0\1\77"
			      "more"),
			/* One column, where we know four. */
			BYTES("\1\1"
			      "\1\2"),
		}};
	g_autoptr(Dictionary) dictionary = dictionary_new(2);
	g_autofree Window *window = g_new(Window, 1);
	g_autoptr(Profile) profile = profile_new(PROFILE_TIMED);
	const StoreQuery all = {0};
	g_autoptr(Transfer) transfer = transfer_new(dictionary, &all, profile, NULL, NULL);

	g_assert_true(dictionary_read_threads(dictionary, blob_cursor(row.parts[PART_THREADS])));
	g_assert_true(dictionary_read_stacks(dictionary, blob_cursor(row.parts[PART_STACKS])));
	g_assert_true(window_open(window, &row, 2, TRUE));
	g_assert_true(transfer_window(transfer, window, &(guint64){0}));

	g_autofree char *found = samples_as_text(profile);

	g_assert_cmpstr(found, ==,
			"e pid 7 tid 8 cpu 0 at 10 10: 1 for 9 lasting 0 with < f :5   0 0 0 4\n");
}

G_STATIC_ASSERT(FRAME_KERNEL == 1 && FRAME_JIT == 2 && FRAME_MARKER == 3 && FRAME_PYTHON == 4 &&
		FRAME_JAVA == 5 && FRAME_JAVASCRIPT == 6 && FRAME_INLINED == 1 &&
		FRAME_COMPILED == 2);

#define ADD(test) g_test_add_func("/store/" #test, test)

int main(int argc, char **argv)
{
	if (argc == 2 && g_str_equal(argv[1], "--dump")) {
		g_autofree char *dump = dump_of_new_store(FALSE);

		return fputs(dump, stdout) < 0;
	}
	g_test_init(&argc, &argv, NULL);
	ADD(a_saved_store_still_reads_the_same);
	ADD(a_new_store_is_written_the_same);
	ADD(format_1_opens_beside_format_2);
	ADD(the_folder_of_a_real_0_1_0_agent_opens_whole);
	ADD(what_a_newer_writer_adds_is_passed_over);
	return g_test_run();
}
