#include "store/archive.h"

#include <sys/stat.h>
#include <sys/statvfs.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/times.h"
#include "base/units.h"
#include "store/cursors.h"
#include "store/file.h"
#include "store/folder.h"

/* A file ends at any of these. Retention deletes whole files, so they must be small. */
#define FILE_MAX_TIME (3600 * SECOND)
#define FILE_MAX_BYTES (32 << 20)
#define FILES_PER_LIMIT 8

/* Within one file, the folder is listed again after this many windows. */
#define SURVEY_WINDOWS 6

struct Archive {
	const StoreConfig *config;
	FolderClaim claim;
	guint64 newest, first_unused;
	ArchiveUsage usage;

	/* The file being written, if there is one. */
	StoreFile *file;
	DictionaryWriter *dictionary;
	gboolean ends_early;
	char *path;
	guint64 first, bytes, max_bytes;
	gint64 duration;
};

static void say(const Archive *archive, const char *message)
{
	if (archive->config->notice)
		archive->config->notice(archive->config->context, message);
}

static void set_aside(const Archive *archive, FolderEntry *entry, const GError *damage)
{
	g_autofree char *message =
		folder_set_aside(archive->config->directory, entry->first, damage);

	entry->damaged = TRUE;
	say(archive, message);
}

/* Readers check each window as they read it. */
static gboolean check_file(Archive *archive, const FolderEntry *entry, gboolean is_newest,
			   GError **error)
{
	g_autofree char *path = folder_path(archive->config->directory, entry->first, FALSE);
	g_autoptr(StoreFile) file = store_file_open(path, error);

	if (!file)
		return FALSE;

	const FileSummary *summary = store_file_summary(file);

	if (!summary->first && is_newest) {
		/* Its first window was never committed. */
		store_file_remove(path);
		archive->first_unused = entry->first;
		return TRUE;
	}
	if (summary->first != entry->first)
		return store_file_damaged(file, "it lacks the windows that it is named for", error);
	archive->newest = summary->last;
	archive->first_unused = summary->last + 1;
	return TRUE;
}

static gboolean recover(Archive *archive, GError **error)
{
	g_autoptr(GArray) entries = folder_list(archive->config->directory, FOLDER_NAMES, error);

	for (guint i = 0; entries && i < entries->len; i++) {
		FolderEntry *entry = &g_array_index(entries, FolderEntry, i);
		g_autoptr(GError) cause = NULL;

		if (!entry->damaged && check_file(archive, entry, i == entries->len - 1, &cause))
			continue;
		if (g_error_matches(cause, FILE_ERROR, FILE_DAMAGED))
			set_aside(archive, entry, cause);
		else if (cause && !g_error_matches(cause, FILE_ERROR, FILE_GONE))
			return store_error_forward(error, cause);
		/* There is no telling how far it went. */
		archive->first_unused = entry->first + FILE_MAX_WINDOWS;
	}

	/* If every file was deleted, a destination must not wait for numbers to catch up. */
	guint64 awaited = store_cursors_highest(archive->config->directory);

	archive->first_unused = MAX(archive->first_unused, awaited);
	return entries != NULL;
}

typedef struct {
	guint files, expired;
	guint64 bytes;
	gint64 newest; /* when the last of them was written */
} Deleted;

/* Deletes the oldest files, but never the newest: the next number is derived from it. */
static Deleted apply_retention(Archive *archive, guint64 max_bytes)
{
	const StoreConfig *config = archive->config;
	g_autoptr(GArray) entries = folder_list(config->directory, FOLDER_SIZES, NULL);
	gint64 now = g_get_real_time() * MICROSECOND;
	ArchiveUsage usage = {0};
	Deleted deleted = {0};

	if (!entries)
		return deleted;
	for (guint i = 0; i < entries->len; i++)
		usage.bytes += g_array_index(entries, FolderEntry, i).bytes;
	for (guint i = 0; i < entries->len; i++) {
		const FolderEntry *entry = &g_array_index(entries, FolderEntry, i);
		gboolean expired = config->max_age && now - entry->modified > config->max_age;

		if (i < entries->len - 1 && (expired || (max_bytes && usage.bytes > max_bytes))) {
			g_autofree char *path =
				folder_path(config->directory, entry->first, entry->damaged);

			store_file_remove(path);
			usage.bytes -= entry->bytes;
			deleted = (Deleted){deleted.files + 1, deleted.expired + expired,
					    deleted.bytes + entry->bytes, entry->modified};
		} else if (entry->damaged) {
			usage.damaged_files++;
		} else {
			usage.files++;
		}
	}
	archive->usage = usage;
	return deleted;
}

/* At a start, this is how a mistyped limit shows. */
static void report_deleted(const Archive *archive, Deleted deleted)
{
	g_autofree char *size = size_format(deleted.bytes),
			*end = time_format(deleted.newest, NULL);
	g_autofree char *limit = deleted.expired == deleted.files
					 ? duration_format(archive->config->max_age)
					 : size_format(archive->config->max_bytes);
	g_autofree char *message = g_strdup_printf(
		"deleted the history up to %s (%u file(s), %s), as %s is %s", end, deleted.files,
		size, deleted.expired == deleted.files ? "--retention" : "--max-disk", limit);

	if (deleted.files)
		say(archive, message);
}

Archive *archive_open(const StoreConfig *config, GError **error)
{
	g_autoptr(Archive) archive = g_new0(Archive, 1);

	archive->config = config;
	archive->first_unused = 1;
	archive->claim = FOLDER_NO_CLAIM;
	if (!folder_claim(config->directory, &archive->claim, error) || !recover(archive, error))
		return NULL;
	report_deleted(archive, apply_retention(archive, config->max_bytes));
	return g_steal_pointer(&archive);
}

static void end_file(Archive *archive)
{
	gboolean is_empty = !archive->file || !store_file_summary(archive->file)->first;

	g_clear_pointer(&archive->file, store_file_close);
	g_clear_pointer(&archive->dictionary, dictionary_writer_free);
	if (archive->path && is_empty)
		store_file_remove(archive->path);
	g_clear_pointer(&archive->path, g_free);
	archive->bytes = archive->duration = 0;
}

void archive_close(Archive *archive)
{
	if (!archive)
		return;
	end_file(archive);
	folder_release(&archive->claim);
	g_free(archive);
}

guint64 archive_newest(const Archive *archive)
{
	return archive->newest;
}

guint64 archive_first_unused(const Archive *archive)
{
	return archive->first_unused;
}

ArchiveUsage archive_usage(const Archive *archive)
{
	return archive->usage;
}

static guint64 disk_size(const Archive *archive)
{
	struct statvfs disk;

	return statvfs(archive->config->directory, &disk) ? 0
							  : (guint64)disk.f_blocks * disk.f_frsize;
}

static guint64 file_limit(guint64 most, guint64 store_limit)
{
	return store_limit ? MIN(most, store_limit / FILES_PER_LIMIT) : most;
}

static gsize dictionary_limit(const Archive *archive)
{
	gsize usual = archive->config->dictionary_bytes ?: STORE_DEFAULT_DICTIONARY_BYTES;

	return archive->ends_early ? usual / 2 : usual;
}

void archive_end_file_early(Archive *archive)
{
	archive->ends_early = TRUE;
}

static gboolean file_is_full(const Archive *archive)
{
	return archive->bytes >= archive->max_bytes ||
	       (guint64)archive->duration >= file_limit(FILE_MAX_TIME, archive->config->max_age) ||
	       dictionary_writer_size(archive->dictionary) >= dictionary_limit(archive);
}

static gboolean start_file(Archive *archive, guint64 number, GError **error)
{
	const char *directory = archive->config->directory;

	archive->first = number;
	archive->ends_early = FALSE;
	archive->max_bytes = file_limit(file_limit(FILE_MAX_BYTES, archive->config->max_bytes),
					disk_size(archive));
	archive->path = folder_path(directory, number, FALSE);
	archive->dictionary = dictionary_writer_new();
	archive->file = store_file_create(archive->path, error);
	return archive->file != NULL;
}

static WriteResult try_write(Archive *archive, guint64 number, const Profile *window,
			     GError **error)
{
	g_auto(PackedWindow) packed = {.number = number};
	g_autoptr(GError) cause = NULL;

	if (archive->file || start_file(archive, number, &cause)) {
		if (window_pack(window, archive->dictionary, &packed) &&
		    store_file_append(archive->file, &packed, &cause))
			return WRITE_DONE;
	}
	/* The dictionary is now ahead of the file. */
	end_file(archive);
	if (!cause)
		return WRITE_TOO_LARGE;
	store_error_forward(error, cause);
	return g_error_matches(cause, FILE_ERROR, FILE_DISK_FULL) ? WRITE_DISK_FULL : WRITE_FAILED;
}

static void account(Archive *archive, guint64 number, const Profile *window)
{
	guint64 max_bytes = archive->config->max_bytes;
	struct stat status;

	archive->duration += profile_span(window).duration;
	if (!stat(archive->path, &status)) {
		archive->usage.bytes += status.st_size - archive->bytes;
		archive->bytes = status.st_size;
	}
	if ((number - archive->first) % SURVEY_WINDOWS == 0 ||
	    (max_bytes && archive->usage.bytes > max_bytes))
		apply_retention(archive, max_bytes);
	if (file_is_full(archive))
		end_file(archive);
}

/* Makes and locks the folder again if it was deleted, unless another agent has done so. */
static gboolean keep_claim(Archive *archive, guint64 number, GError **error)
{
	const char *directory = archive->config->directory;

	if (!folder_claim_holds(directory, &archive->claim)) {
		end_file(archive);
		archive->first_unused = 0;
		if (!folder_claim(directory, &archive->claim, error))
			return FALSE;
		if (!recover(archive, error)) {
			folder_release(&archive->claim);
			return FALSE;
		}

		g_autofree char *message = g_strdup_printf(
			"%s was deleted or emptied; saving history there again", directory);

		say(archive, message);
	}
	return number >= archive->first_unused ||
	       error_failed(error, "another agent has written to %s meanwhile; restart this one",
			    directory);
}

WriteResult archive_write(Archive *archive, guint64 number, const Profile *window, GError **error)
{
	if (!keep_claim(archive, number, error))
		return WRITE_FAILED;
	if (number >= archive->first + FILE_MAX_WINDOWS)
		end_file(archive);

	/* A new file may work where this one was deleted, or a stopped reader holds its lock. */
	WriteResult result =
		archive->file ? try_write(archive, number, window, NULL) : WRITE_FAILED;

	if (result == WRITE_DISK_FULL || result == WRITE_FAILED)
		result = try_write(archive, number, window, error);
	if (result == WRITE_DONE)
		account(archive, number, window);
	/*
	 * If the store itself filled the disk, it makes room. If something else did, history stays:
	 * it may show what, and the room would be gone again at once.
	 */
	if (result == WRITE_DISK_FULL)
		apply_retention(archive, disk_size(archive) / 2);
	return result;
}
