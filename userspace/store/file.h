/* One SQLite file of the store: a row for each window, and one that sums them up. */
#pragma once

#include "store/window.h"

#define STORE_FORMAT_VERSION 2

/* Failures that the store itself acts on. They never leave it: see store_error_forward(). */
#define FILE_ERROR g_quark_from_static_string("smolder-store-file")

typedef enum {
	FILE_DAMAGED = 1,
	FILE_GONE, /* retention was faster */
	FILE_DISK_FULL,
	FILE_FAILED,
} FileErrorCode;

/* Passes `cause` on as an ordinary failure, and yields FALSE. */
gboolean store_error_forward(GError **error, const GError *cause);

typedef struct {
	guint64 first, last; /* window numbers; both 0 if the file has no window yet */
	gint64 earliest, latest, newest_end;
	guint64 samples;
} FileSummary;

typedef struct StoreFile StoreFile;

/* Replaces whatever has that name. */
StoreFile *store_file_create(const char *path, GError **error);
/* Also undoes a write that was cut short, if it may write. */
StoreFile *store_file_open(const char *path, GError **error);
void store_file_close(StoreFile *file);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(StoreFile, store_file_close)

/* As of opening, or of the last store_file_append(). */
const FileSummary *store_file_summary(const StoreFile *file);

/* The window is on disk when this returns. After a failure the file can only be closed. */
gboolean store_file_append(StoreFile *file, const PackedWindow *window, GError **error);

/* The format in which it was written. */
guint store_file_version(const StoreFile *file);

/*
 * Reads the first window above `after`, which must exist, with its `parts` unpacked. Those beyond
 * the dictionary's come only if the window touches the selection's range. Parts that `window` has
 * from an earlier call must not be asked for again. No lock is held between calls.
 */
gboolean store_file_read(StoreFile *file, guint64 after, guint parts, const Selection *selection,
			 PackedWindow *window, GError **error);

/* The last window that touches the range, or 0. If damage hides that, the file's last. */
guint64 store_file_last_in(StoreFile *file, const Selection *selection);

/* Sets FILE_DAMAGED, and yields FALSE. */
gboolean store_file_damaged(const StoreFile *file, const char *reason, GError **error);

/* With its journal. */
void store_file_remove(const char *path);
