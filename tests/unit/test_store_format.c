/*
 * Pins the format on disk. If this fails, stores that users have would be misread: raise
 * STORE_FORMAT_VERSION, keep reading the old dump, and add a new one, which
 * `build/unit/test_store_format --dump` prints.
 */
#include <sqlite3.h>
#include <stdio.h>

#include "store/file.h"
#include "store/folder.h"
#include "support/stores.h"

#define DUMP_PATH "tests/unit/data/store_v" G_STRINGIFY(STORE_FORMAT_VERSION) ".sql"
#define WINDOWS 3
#define SAMPLES 10

static const char dump_sql[] =
	"SELECT 'PRAGMA application_id = ' || application_id || ';' FROM pragma_application_id;"
	"SELECT 'PRAGMA user_version = ' || user_version || ';' FROM pragma_user_version;"
	"SELECT sql || ';' FROM sqlite_schema;"
	"SELECT printf('INSERT INTO summary VALUES (%d, %d, %d, %d, %d, %d);',"
	" first, last, earliest, latest, newest_end, samples) FROM summary;"
	"SELECT printf('INSERT INTO windows VALUES (%d, %d, %d, %s, %s, %s);', number, earliest,"
	" latest, quote(shown(threads)), quote(shown(stacks)), quote(shown(samples))) FROM windows;";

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
				     sqlite3_value_bytes(values[0]));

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

	store_fill(store, 1, WINDOWS, SAMPLES);
	return run_sql(folder, dump_sql, unpacked);
}

static TempFolder *saved_store(void)
{
	TempFolder *folder = temp_folder_new();
	g_autofree char *sql = NULL;

	g_assert_true(g_file_get_contents(DUMP_PATH, &sql, NULL, NULL));
	g_free(run_sql(folder, sql, FALSE));
	return folder;
}

static void a_saved_store_still_reads_the_same(void)
{
	g_autoptr(TempFolder) folder = saved_store();
	g_autoptr(StoreReader) reader = store_reader_new(folder);

	for (guint after = 0; after < WINDOWS; after++) {
		StoreWindow window = window_after(reader, after);

		assert_made_up(&window, SAMPLES);
	}
}

static void a_new_store_is_written_the_same(void)
{
	g_autoptr(TempFolder) folder = saved_store();
	g_autofree char *saved = run_sql(folder, dump_sql, TRUE), *fresh = dump_of_new_store(TRUE);

	g_assert_cmpstr(fresh, ==, saved);
}

G_STATIC_ASSERT(FRAME_KERNEL == 1 && FRAME_JIT == 2 && FRAME_MARKER == 3 && FRAME_PYTHON == 4 &&
		FRAME_JAVA == 5 && FRAME_JAVASCRIPT == 6 && FRAME_INLINED == 1 &&
		FRAME_COMPILED == 2);

int main(int argc, char **argv)
{
	if (argc == 2 && g_str_equal(argv[1], "--dump")) {
		g_autofree char *dump = dump_of_new_store(FALSE);

		return fputs(dump, stdout) < 0;
	}
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/store/a_saved_store_still_reads_the_same",
			a_saved_store_still_reads_the_same);
	g_test_add_func("/store/a_new_store_is_written_the_same", a_new_store_is_written_the_same);
	return g_test_run();
}
