#include "store/file.h"

#include <errno.h>
#include <fcntl.h>
#include <sqlite3.h>

#include "base/error.h"
#include "base/fd.h"
#include "store/folder.h"

#define APPLICATION_ID 1936551012 /* "smld" */
/* A reader holds its lock for one row. If one is stopped there, the writer starts a new file. */
#define WRITER_BUSY_TIMEOUT_MS 2000
#define READER_BUSY_TIMEOUT_MS 30000

G_DEFINE_AUTOPTR_CLEANUP_FUNC(sqlite3_stmt, sqlite3_finalize)

/*
 * A rollback journal, not a write-ahead log: a reader then writes nothing, so it works on a full
 * disk and on a read-only copy. EXTRA also syncs the folder, which makes the commit durable.
 */
static const char writer_settings[] = "PRAGMA synchronous = EXTRA; PRAGMA cache_size = 16;";

static const char tables[] =
	"CREATE TABLE summary (first INTEGER, last INTEGER, earliest INTEGER, latest INTEGER,"
	" newest_end INTEGER, samples INTEGER);"
	"CREATE TABLE windows (number INTEGER PRIMARY KEY, earliest INTEGER, latest INTEGER,"
	" threads BLOB, stacks BLOB, samples BLOB, times BLOB, attributes BLOB);"
	"INSERT INTO summary DEFAULT VALUES;";

struct StoreFile {
	char *path;
	sqlite3 *db;
	guint version;
	FileSummary summary;
	sqlite3_stmt *select; /* made on first use, as is `zstd` */
	ZSTD_DCtx *zstd;
};

gboolean store_error_forward(GError **error, const GError *cause)
{
	return error_failed(error, "%s", cause->message);
}

gboolean store_file_damaged(const StoreFile *file, const char *reason, GError **error)
{
	g_set_error(error, FILE_ERROR, FILE_DAMAGED, "%s is damaged (%s)", file->path, reason);
	return FALSE;
}

static gboolean fail_system(const char *path, int number, GError **error)
{
	FileErrorCode code = number == ENOSPC || number == EDQUOT ? FILE_DISK_FULL
			     : number == ENOENT			  ? FILE_GONE
								  : FILE_FAILED;

	g_set_error(error, FILE_ERROR, code, "cannot use %s: %s", path,
		    code == FILE_DISK_FULL ? "the disk is full" : g_strerror(number));
	return FALSE;
}

static gboolean fail(const StoreFile *file, GError **error)
{
	int code = sqlite3_errcode(file->db) & 0xff, number = sqlite3_system_errno(file->db);

	/* Our statements are fixed, so a plain error means that the tables are not ours. */
	if (code == SQLITE_CORRUPT || code == SQLITE_NOTADB || code == SQLITE_ERROR ||
	    code == SQLITE_TOOBIG)
		return store_file_damaged(file, sqlite3_errmsg(file->db), error);
	if (code == SQLITE_FULL)
		return fail_system(file->path, ENOSPC, error);
	if ((code == SQLITE_IOERR || code == SQLITE_CANTOPEN) && number)
		return fail_system(file->path, number, error);
	g_set_error(error, FILE_ERROR, FILE_FAILED, "cannot use %s: %s", file->path,
		    sqlite3_errmsg(file->db));
	return FALSE;
}

static gboolean run(StoreFile *file, const char *sql, GError **error)
{
	return sqlite3_exec(file->db, sql, NULL, NULL, NULL) == SQLITE_OK || fail(file, error);
}

static sqlite3_stmt *prepare(StoreFile *file, const char *sql, GError **error)
{
	sqlite3_stmt *statement = NULL;

	if (sqlite3_prepare_v2(file->db, sql, -1, &statement, NULL) != SQLITE_OK)
		fail(file, error);
	return statement;
}

static gboolean step_to_row(StoreFile *file, sqlite3_stmt *statement, GError **error)
{
	int result = sqlite3_step(statement);

	if (result == SQLITE_DONE)
		return store_file_damaged(file, "a row is missing", error);
	return result == SQLITE_ROW || fail(file, error);
}

static gboolean read_numbers(StoreFile *file, const char *sql, gint64 *numbers, GError **error)
{
	g_autoptr(sqlite3_stmt) statement = prepare(file, sql, error);

	if (!statement || !step_to_row(file, statement, error))
		return FALSE;
	for (int i = 0; i < sqlite3_column_count(statement); i++)
		numbers[i] = sqlite3_column_int64(statement, i);
	return TRUE;
}

static StoreFile *attach(const char *path, int busy_timeout, GError **error)
{
	g_autoptr(StoreFile) file = g_new0(StoreFile, 1);
	/* SQLite would take a relative path that starts with "file:" for a URI. */
	g_autofree char *name = g_strconcat(*path == '/' ? "" : "./", path, NULL);

	file->path = g_strdup(path);
	if (sqlite3_open_v2(name, &file->db, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, NULL)) {
		fail(file, error);
		return NULL;
	}
	sqlite3_busy_timeout(file->db, busy_timeout);
	/* The folder may be a copy from anywhere: run nothing that a file brings. */
	sqlite3_db_config(file->db, SQLITE_DBCONFIG_ENABLE_VIEW, 0, NULL);
	sqlite3_db_config(file->db, SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0, NULL);
	return g_steal_pointer(&file);
}

void store_file_remove(const char *path)
{
	g_autofree char *journal = g_strconcat(path, "-journal", NULL);

	unlink(path);
	unlink(journal);
}

StoreFile *store_file_create(const char *path, GError **error)
{
	store_file_remove(path);

	/* SQLite's own files are readable by all. Its journal copies this one's mode. */
	Fd fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

	if (fd < 0) {
		fail_system(path, errno, error);
		return NULL;
	}
	fd_close(&fd);

	g_autoptr(StoreFile) file = attach(path, WRITER_BUSY_TIMEOUT_MS, error);

	return file && run(file, writer_settings, error) ? g_steal_pointer(&file) : NULL;
}

static gboolean read_summary(StoreFile *file, GError **error)
{
	gint64 pages = 0, application = 0, version = 0, row[6] = {0};

	if (!read_numbers(file, "PRAGMA page_count", &pages, error))
		return FALSE;
	if (!pages)
		return TRUE;
	if (!read_numbers(file, "PRAGMA application_id", &application, error) ||
	    !read_numbers(file, "PRAGMA user_version", &version, error))
		return FALSE;
	if (application != APPLICATION_ID || version < 1)
		return store_file_damaged(file, "it is not a file of a store", error);
	if (version > STORE_FORMAT_VERSION)
		return error_failed(error,
				    "%s has format version %" G_GINT64_FORMAT
				    ", and this smolder knows only up to %d: use a newer smolder, "
				    "or another --data-dir",
				    file->path, version, STORE_FORMAT_VERSION);
	if (!read_numbers(file,
			  "SELECT first, last, earliest, latest, newest_end, samples FROM summary",
			  row, error))
		return FALSE;
	if (row[0] < 1 || row[1] < row[0] || row[1] - row[0] >= FILE_MAX_WINDOWS)
		return store_file_damaged(file, "its summary is wrong", error);
	file->version = version;
	file->summary = (FileSummary){row[0], row[1], row[2], row[3], row[4], row[5]};
	return TRUE;
}

StoreFile *store_file_open(const char *path, GError **error)
{
	g_autoptr(StoreFile) file = attach(path, READER_BUSY_TIMEOUT_MS, error);

	if (!file || !run(file, "BEGIN", error) || !read_summary(file, error) ||
	    !run(file, "COMMIT; PRAGMA cache_size = 16", error))
		return NULL;
	return g_steal_pointer(&file);
}

void store_file_close(StoreFile *file)
{
	if (!file)
		return;
	sqlite3_finalize(file->select);
	sqlite3_close(file->db);
	ZSTD_freeDCtx(file->zstd);
	g_free(file->path);
	g_free(file);
}

const FileSummary *store_file_summary(const StoreFile *file)
{
	return &file->summary;
}

guint store_file_version(const StoreFile *file)
{
	return file->version;
}

static gboolean write_row(StoreFile *file, const char *sql, const gint64 *numbers, int count,
			  GBytes *const *blobs, GError **error)
{
	g_autoptr(sqlite3_stmt) statement = prepare(file, sql, error);

	if (!statement)
		return FALSE;
	for (int i = 0; i < count; i++)
		sqlite3_bind_int64(statement, i + 1, numbers[i]);
	for (int i = 0; blobs && i < PART_COUNT; i++)
		if (blobs[i])
			sqlite3_bind_blob64(statement, count + i + 1,
					    g_bytes_get_data(blobs[i], NULL),
					    g_bytes_get_size(blobs[i]), SQLITE_STATIC);
	return sqlite3_step(statement) == SQLITE_DONE || fail(file, error);
}

static gboolean write_schema(StoreFile *file, GError **error)
{
	g_autofree char *sql =
		g_strdup_printf("PRAGMA application_id = %d; PRAGMA user_version = %d; %s",
				APPLICATION_ID, STORE_FORMAT_VERSION, tables);

	return run(file, sql, error);
}

gboolean store_file_append(StoreFile *file, const PackedWindow *window, GError **error)
{
	const FileSummary *old = &file->summary;
	FileSummary sum = {
		.first = old->first ?: window->number,
		.last = window->number,
		.earliest = old->first ? MIN(old->earliest, window->earliest) : window->earliest,
		.latest = old->first ? MAX(old->latest, window->latest) : window->latest,
		.newest_end = window->end,
		.samples = old->samples + window->sample_count,
	};
	gint64 row[] = {(gint64)window->number, window->earliest, window->latest};
	gint64 summary[] = {(gint64)sum.first, (gint64)sum.last, sum.earliest,
			    sum.latest,	       sum.newest_end,	 (gint64)sum.samples};

	if (!run(file, "BEGIN IMMEDIATE", error) || (!old->first && !write_schema(file, error)) ||
	    !write_row(file, "INSERT INTO windows VALUES (?, ?, ?, ?, ?, ?, ?, ?)", row, 3,
		       window->parts, error) ||
	    !write_row(file,
		       "UPDATE summary SET (first, last, earliest, latest, newest_end, samples) ="
		       " (?, ?, ?, ?, ?, ?)",
		       summary, 6, NULL, error) ||
	    !run(file, "COMMIT", error))
		return FALSE;
	file->summary = sum;
	return TRUE;
}

static gboolean unpack_part(StoreFile *file, WindowPart part, PackedWindow *window, GError **error)
{
	int column = 3 + (int)part, type = sqlite3_column_type(file->select, column);

	if (type == SQLITE_INTEGER || (type == SQLITE_NULL && part == PART_ATTRIBUTES))
		return TRUE;

	const void *data = sqlite3_column_blob(file->select, column);
	g_autoptr(GBytes) blob =
		g_bytes_new_static(data, data ? sqlite3_column_bytes(file->select, column) : 0);

	window->parts[part] = blob_unpack(file->zstd, blob, file->version);
	return window->parts[part] ||
	       store_file_damaged(file, "a window fails its checksum", error);
}

static gboolean read_row(StoreFile *file, guint64 after, PackedWindow *window, GError **error)
{
	if (!step_to_row(file, file->select, error))
		return FALSE;

	guint64 number = sqlite3_column_int64(file->select, 0);

	if (number <= after || number > file->summary.last)
		return store_file_damaged(file, "its windows are out of order", error);
	window->number = number;
	window->earliest = sqlite3_column_int64(file->select, 1);
	window->latest = sqlite3_column_int64(file->select, 2);
	for (WindowPart part = 0; part < PART_COUNT; part++)
		if (!unpack_part(file, part, window, error))
			return FALSE;
	return TRUE;
}

/* A blob that is not asked for is not read from the disk. ?1 has a bit for each. */
#define TOUCHES "latest >= ?2 AND earliest < ?3"
#define SELECT_ROW(later_parts) \
	"SELECT number, earliest, latest, iif(?1 & 1, threads, 0), iif(?1 & 2, stacks, 0)," \
	" iif(?1 & 4 AND " TOUCHES ", samples, 0), " later_parts \
	" FROM windows WHERE number > ?4 ORDER BY number LIMIT 1"

static void bind_range(sqlite3_stmt *statement, const Selection *selection)
{
	sqlite3_bind_int64(statement, 2, selection->from ?: G_MININT64);
	sqlite3_bind_int64(statement, 3, selection->to ?: G_MAXINT64);
}

gboolean store_file_read(StoreFile *file, guint64 after, guint parts, const Selection *selection,
			 PackedWindow *window, GError **error)
{
	const char *sql = file->version == 1
				  ? SELECT_ROW("0, 0")
				  : SELECT_ROW("iif(?1 & 8 AND " TOUCHES ", times, 0),"
					       " iif(?1 & 16 AND " TOUCHES ", attributes, 0)");

	if (!file->select && !(file->select = prepare(file, sql, error)))
		return FALSE;
	if (!file->zstd && !(file->zstd = ZSTD_createDCtx()))
		return fail_system(file->path, ENOMEM, error);
	sqlite3_bind_int64(file->select, 1, parts);
	bind_range(file->select, selection);
	sqlite3_bind_int64(file->select, 4, (gint64)after);

	gboolean done = read_row(file, after, window, error);

	sqlite3_reset(file->select);
	return done;
}

guint64 store_file_last_in(StoreFile *file, const Selection *selection)
{
	g_autoptr(sqlite3_stmt) statement = prepare(
		file, "SELECT number FROM windows WHERE " TOUCHES " ORDER BY number DESC LIMIT 1",
		NULL);

	if (!statement)
		return file->summary.last;
	bind_range(statement, selection);

	int result = sqlite3_step(statement);

	if (result == SQLITE_ROW)
		return MIN((guint64)sqlite3_column_int64(statement, 0), file->summary.last);
	return result == SQLITE_DONE ? 0 : file->summary.last;
}
