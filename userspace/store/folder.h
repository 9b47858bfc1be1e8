/* The store's folder: its owner, its lock and the names of its files. */
#pragma once

#include <glib.h>

#include "base/fd.h"

/* A file holds no window whose number is this far above the file's own. */
#define FILE_MAX_WINDOWS 400

/* A file is named for its first window. */
typedef struct {
	guint64 first;
	gboolean damaged; /* it has been set aside */
	guint64 bytes;
	gint64 modified; /* Unix nanoseconds */
} FolderEntry;

typedef enum {
	FOLDER_NAMES,
	FOLDER_SIZES, /* also `bytes` and `modified`, at a system call for each file */
} FolderDetail;

/* FolderEntry in order of number. */
GArray *folder_list(const char *directory, FolderDetail detail, GError **error);
char *folder_path(const char *directory, guint64 first, gboolean damaged);

/* Renames the file out of the store, if this user may. Returns a sentence that says so. */
char *folder_set_aside(const char *directory, guint64 first, const GError *damage);

/* The locks of a folder's one writer. The folder's own outlasts the deletion of all its files; the
 * file's is what readers and other hosts see. */
typedef struct {
	Fd folder, file;
} FolderClaim;

#define FOLDER_NO_CLAIM ((FolderClaim){-1, -1})

/* Makes the folder, private to this user, and takes whichever lock is not held, or was deleted. */
gboolean folder_claim(const char *directory, FolderClaim *claim, GError **error);
/* FALSE if the folder or its lock file has been deleted or replaced since. */
gboolean folder_claim_holds(const char *directory, const FolderClaim *claim);
void folder_release(FolderClaim *claim);
gboolean folder_is_claimed(const char *directory);

/* Replaces a small file atomically and durably. */
gboolean folder_save(const char *directory, const char *name, const char *text, GError **error);
/* Its text without spaces around it, or NULL. */
char *folder_load(const char *directory, const char *name);
