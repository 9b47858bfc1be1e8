#include "base/root.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/fd.h"

struct Root {
	Fd fd;
	guint64 mount, inode;
};

Root *root_of_process(pid_t pid, Root *likely)
{
	char path[32];
	struct statx status;

	g_snprintf(path, sizeof(path), "/proc/%d/root", pid);

	g_auto(Fd) fd = open(path, O_PATH | O_CLOEXEC);

	/* Without DONT_SYNC, a stalled network or FUSE file system would stall us. */
	if (fd < 0 ||
	    statx(fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_INO | STATX_MNT_ID, &status))
		return NULL;
	if (likely && likely->mount == status.stx_mnt_id && likely->inode == status.stx_ino)
		return root_ref(likely);

	Root *root = g_atomic_rc_box_new(Root);

	*root = (Root){g_steal_fd(&fd), status.stx_mnt_id, status.stx_ino};
	return root;
}

Root *root_ref(Root *root)
{
	return root ? g_atomic_rc_box_acquire(root) : NULL;
}

static void root_clear(void *root)
{
	fd_close(&((Root *)root)->fd);
}

void root_unref(Root *root)
{
	if (root)
		g_atomic_rc_box_release_full(root, root_clear);
}

int root_fd(const Root *root)
{
	return root->fd;
}

int open_below(int directory, const char *path, int flags, guint64 resolve_flags)
{
	struct open_how how = {
		.flags = (guint64)(flags | O_CLOEXEC),
		.resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS | resolve_flags,
	};
	int fd = -1;

	/* A rename or mount anywhere on the host during the walk fails one that has a "..". */
	for (int tries = resolve_flags & RESOLVE_CACHED ? 1 : 32; tries > 0; tries--) {
		fd = (int)syscall(SYS_openat2, directory, path, &how, sizeof(how));
		if (fd >= 0 || errno != EAGAIN)
			break;
	}
	return fd;
}
