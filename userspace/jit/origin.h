/* Where a process's perf map or jitdump is, and the safe opening of it. */
#pragma once

#include <glib.h>
#include <sys/types.h>

#include "base/file_identity.h"
#include "base/root.h"

#define JIT_NO_OWNER ((uid_t)-1)

typedef struct {
	pid_t pid;
	Root *root;  /* or NULL */
	uid_t owner; /* or JIT_NO_OWNER if the process was gone too soon to tell */
	char *path;  /* as the process sees it; NULL if there is no such file */
	/* A jitdump's mapping. */
	guint64 start, end, inode;
	/* The process had the file open like this at a sample, and the kernel checked its owner. */
	int descriptor;
	guint32 held_inode; /* the low bits, or 0 */
} JitOrigin;

void jit_origin_copy(JitOrigin *copy, const JitOrigin *origin);
void jit_origin_clear(JitOrigin *origin);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(JitOrigin, jit_origin_clear)

/* A process's id in its own pid namespace, and the user that its files get. FALSE if it is gone. */
gboolean jit_identify(pid_t pid, pid_t *inner_pid, uid_t *owner);

/* What one file's opener remembers. It starts as zeros. */
typedef struct {
	guint64 safe_devices[4];
	guint64 device, inode; /* of the file that was opened last */
} JitOpener;

/*
 * A descriptor to read from, or -1 if the file is missing, refused or the one opened last. It may
 * block, and so belongs on a reader's thread.
 */
Fd jit_origin_open(const JitOrigin *origin, JitOpener *opener, gboolean *refused);

/* Likewise for any file of the process's that is not empty, by `path` alone and whoever owns it. */
Fd jit_origin_open_path(const JitOrigin *origin, FileIdentity *identity, gboolean *refused);
