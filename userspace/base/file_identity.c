#include "base/file_identity.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <time.h>

#include "base/clock.h"
#include "base/root.h"

static gint64 nanoseconds(struct statx_timestamp time)
{
	/* A file's owner can set any time, so let it wrap. */
	return (gint64)((guint64)time.tv_sec * SECOND + time.tv_nsec);
}

gboolean identity_read(int handle, FileIdentity *identity)
{
	struct statx status;

	/* Without DONT_SYNC, a stalled network or FUSE file system would stall us. */
	if (handle < 0 || statx(handle, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC,
				STATX_BASIC_STATS | STATX_BTIME, &status))
		return FALSE;
	*identity = (FileIdentity){
		.device = makedev(status.stx_dev_major, status.stx_dev_minor),
		.inode = status.stx_ino,
		.size = status.stx_size,
		.modified = nanoseconds(status.stx_mtime),
		.changed = nanoseconds(status.stx_ctime),
		.born = status.stx_mask & STATX_BTIME ? nanoseconds(status.stx_btime) : 0,
		.owner = status.stx_uid,
		.mode = status.stx_mode,
		.links = status.stx_nlink,
	};
	return TRUE;
}

gboolean identity_equal(const FileIdentity *a, const FileIdentity *b)
{
	return !memcmp(a, b, sizeof(*a));
}

gboolean identity_same_contents(const FileIdentity *a, const FileIdentity *b)
{
	return a->device == b->device && a->inode == b->inode && a->size == b->size &&
	       a->modified == b->modified;
}

gboolean identity_is_recorded(const FileIdentity *identity, const FileFacts *facts)
{
	return S_ISREG(identity->mode) && identity->device == facts->device &&
	       identity->inode == facts->inode;
}

gboolean identity_is_newer(const FileIdentity *identity, const FileFacts *facts)
{
	struct timespec tick = {0};

	/* Files are dated by a clock that lags by up to a tick. Only the ctime cannot be set back.
	 */
	clock_getres(CLOCK_REALTIME_COARSE, &tick);
	return facts->wall && identity->changed > facts->wall - tick.tv_nsec;
}

gboolean path_is_backing_object(const char *path)
{
	static const char hex[] = "0123456789abcdef";
	const char *name = strrchr(path, '/');

	/* A SHA-256 digest, of which two digits are the folder. ostree adds ".file". */
	return name && name - path >= 3 && name[-3] == '/' && strspn(name - 2, hex) == 2 &&
	       strspn(name + 1, hex) == 62 && (!name[63] || g_str_equal(name + 63, ".file"));
}

char *path_undeleted(const char *path)
{
	static const char mark[] = " (deleted)";

	return g_strndup(path, strlen(path) - (g_str_has_suffix(path, mark) ? strlen(mark) : 0));
}

char *handle_path(int handle)
{
	char link[32];

	g_snprintf(link, sizeof(link), "/proc/self/fd/%d", handle);

	g_autofree char *path = g_file_read_link(link, NULL);

	return path ? path_undeleted(path) : NULL;
}

/*
 * The range may hold another file by now. On overlayfs and btrfs, which have no block device of
 * their own, a record and stat() differ in the device, and on overlayfs at times in the inode too.
 */
static gboolean is_still_mapped(int handle, const FileIdentity *identity, const FileFacts *facts,
				const char *path, gboolean is_exact)
{
	if (identity->device == facts->device || major(identity->device) ||
	    !S_ISREG(identity->mode))
		return identity_is_recorded(identity, facts);

	/* Nothing leads from the file to its object, so the range alone has to vouch for it. */
	if (is_exact && path_is_backing_object(path))
		return TRUE;

	g_autofree char *now = handle_path(handle);

	/* Ours has the path of the process's root in front. */
	return now && g_str_has_suffix(now, path);
}

char *link_to_mapping(pid_t pid, guint64 start, guint64 end)
{
	return g_strdup_printf("/proc/%d/map_files/%" G_GINT64_MODIFIER "x-%" G_GINT64_MODIFIER "x",
			       pid, start, end);
}

Fd handle_of_range(const FileFacts *facts, const char *path, guint64 start, guint64 end,
		   FileIdentity *identity)
{
	g_autofree char *link = link_to_mapping(facts->pid, start, end);
	Fd handle = open(link, O_PATH | O_CLOEXEC);

	if (!identity_read(handle, identity) ||
	    !is_still_mapped(handle, identity, facts, path,
			     start == facts->start && end == facts->end))
		fd_close(&handle);
	return handle;
}

Fd handle_of_mapping(const FileFacts *facts, const char *path, FileIdentity *identity)
{
	Fd handle = handle_of_range(facts, path, facts->start, facts->end, identity);
	char link[32];

	if (handle >= 0)
		return handle;
	/* Unlike map_files, this link needs no CAP_SYS_ADMIN or CAP_CHECKPOINT_RESTORE. */
	g_snprintf(link, sizeof(link), "/proc/%d/exe", facts->pid);
	handle = open(link, O_PATH | O_CLOEXEC);
	if (!identity_read(handle, identity) || identity->inode != facts->inode ||
	    !is_still_mapped(handle, identity, facts, path, FALSE))
		fd_close(&handle);
	return handle;
}

Fd handle_below(int root, const char *path, guint64 resolve_flags, FileIdentity *identity)
{
	Fd handle = open_below(root, path, O_PATH, resolve_flags);

	if (!identity_read(handle, identity))
		fd_close(&handle);
	return handle;
}
