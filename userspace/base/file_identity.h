/*
 * Telling whether a file is the one that a process mapped. Nothing here waits for a file system,
 * and a handle is an O_PATH descriptor, which can be closed without waiting either.
 */
#pragma once

#include "base/fd.h"

/* A file and the state of its contents. It has no padding, and is compared as bytes. */
typedef struct {
	guint64 device, inode, size;
	gint64 modified, changed, born; /* Unix nanoseconds */
	guint32 owner, mode;		/* `mode` is 0 if nothing is known */
	guint64 links;
} FileIdentity;

/* All that is known of a mapped file, but for its path. */
typedef struct {
	guint64 device, inode; /* as in the mapping's record, which stat() need not agree with */
	guint64 start, end;
	gint64 wall;
	gint32 pid;
	guint32 generation;
	guint32 found_by_path; /* so the inode's number may have been given to another file */
	guint16 has_root, has_handle;
	FileIdentity identity;
} FileFacts;

/* A path that leads to the file mapped at just this range, whatever has become of its own. */
char *link_to_mapping(pid_t pid, guint64 start, guint64 end);

gboolean identity_read(int handle, FileIdentity *identity);
gboolean identity_equal(const FileIdentity *a, const FileIdentity *b);
/* Lets pass what changes an inode but not the contents: a link, a rename, a chmod. */
gboolean identity_same_contents(const FileIdentity *a, const FileIdentity *b);

/* TRUE if the device and inode numbers alone show a regular file to be the mapped one. */
gboolean identity_is_recorded(const FileIdentity *identity, const FileFacts *facts);
/* TRUE if the file may have been written since it was mapped. */
gboolean identity_is_newer(const FileIdentity *identity, const FileFacts *facts);

/*
 * From Linux 6.7 to 6.17, the record of a file on overlayfs describes the file that backs it. In
 * composefs that is an object with a digest for its name, which the process cannot see.
 */
gboolean path_is_backing_object(const char *path);

/* A handle through the process's mapping of a range, or -1. */
Fd handle_of_range(const FileFacts *facts, const char *path, guint64 start, guint64 end,
		   FileIdentity *identity);
/* A handle through the process, while it has the file mapped as it was or runs it, or -1. */
Fd handle_of_mapping(const FileFacts *facts, const char *path, FileIdentity *identity);
/* A handle for whatever is at `path`, or -1. No symlink leads out of `root`. */
Fd handle_below(int root, const char *path, guint64 resolve_flags, FileIdentity *identity);
/* The kernel's name for an open file, or NULL. */
char *handle_path(int handle);
/* A copy without the mark that the kernel puts on the path of a deleted file. */
char *path_undeleted(const char *path);
