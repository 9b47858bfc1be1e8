/* The CPU time of a cgroup or of the host, as the kernel accounts it. */
#pragma once

#include <glib.h>
#include <sys/types.h>

/* Start from zeroes. */
typedef struct {
	gboolean is_known;
	guint64 total; /* nanoseconds since the first reading */
	guint64 last;
	ino_t inode;
} CpuAccount;

/* Takes a reading. `cgroup` is a directory, which may have been made anew, or NULL for the host. */
void cpu_account_update(CpuAccount *account, const char *cgroup);
