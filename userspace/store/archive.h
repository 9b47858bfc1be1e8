/* The files of a store as their one writer sees them: recovery, rotation and retention. */
#pragma once

#include "store/store.h"

typedef struct Archive Archive;

/* Claims the folder and checks its files. `config` is borrowed. */
Archive *archive_open(const StoreConfig *config, GError **error);
void archive_close(Archive *archive);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Archive, archive_close)

/* As of opening: the newest window that can be read, and a number that was never stored. */
guint64 archive_newest(const Archive *archive);
guint64 archive_first_unused(const Archive *archive);

typedef enum {
	WRITE_DONE,
	WRITE_TOO_LARGE,
	WRITE_DISK_FULL,
	WRITE_FAILED
} WriteResult;

/* Numbers must grow. The last two results set `error`, and the window may be tried again. */
WriteResult archive_write(Archive *archive, guint64 number, const Profile *window, GError **error);

typedef struct {
	guint64 bytes;
	guint files, damaged_files;
} ArchiveUsage;

ArchiveUsage archive_usage(const Archive *archive);

/* See store_shed(). */
void archive_end_file_early(Archive *archive);
