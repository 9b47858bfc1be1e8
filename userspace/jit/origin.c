#include "jit/origin.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "base/file_identity.h"

void jit_origin_copy(JitOrigin *copy, const JitOrigin *origin)
{
	*copy = *origin;
	copy->root = root_ref(origin->root);
	copy->path = g_strdup(origin->path);
}

void jit_origin_clear(JitOrigin *origin)
{
	g_clear_pointer(&origin->root, root_unref);
	g_clear_pointer(&origin->path, g_free);
}

static char *read_proc(pid_t pid, const char *name)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/%s", pid, name);
	char *text = NULL;

	g_file_get_contents(path, &text, NULL, NULL);
	return text;
}

static gboolean last_number(const char *status, const char *key, guint32 *number)
{
	const char *line = strstr(status, key);
	const char *end = line ? strchr(line + 1, '\n') : NULL;
	const char *tab = end ? memrchr(line, '\t', end - line) : NULL;

	if (tab)
		*number = g_ascii_strtoull(tab, NULL, 10);
	return tab != NULL;
}

gboolean jit_identify(pid_t pid, pid_t *inner_pid, uid_t *owner)
{
	g_autofree char *status = read_proc(pid, "status");
	guint32 inner = pid;

	if (!status || !last_number(status, "\nUid:", owner))
		return FALSE;
	last_number(status, "\nNStgid:", &inner);
	*inner_pid = (pid_t)inner;
	return TRUE;
}

/* The mount table is the only way to ask: statfs() would itself wait for the FUSE server. */
static gboolean is_listed_as_fuse(pid_t pid, guint64 device)
{
	g_autofree char *mounts = read_proc(pid, "mountinfo");
	g_autofree char *pattern = g_strdup_printf("^\\d+ \\d+ %u:%u .* - fuse(blk)?[. ]",
						   major(device), minor(device));

	return mounts && g_regex_match_simple(pattern, mounts, G_REGEX_MULTILINE | G_REGEX_RAW, 0);
}

/* Other file systems may stall a thread too, but only FUSE can keep the program from exiting. */
static gboolean is_safe(const JitOrigin *origin, JitOpener *opener, guint64 device)
{
	guint64 *safe = opener->safe_devices;

	for (guint i = 0; i < G_N_ELEMENTS(opener->safe_devices); i++)
		if (safe[i] == device)
			return TRUE;
	if (is_listed_as_fuse(origin->pid, device) || is_listed_as_fuse(getpid(), device))
		return FALSE;
	memmove(safe + 1, safe, sizeof(opener->safe_devices) - sizeof(*safe));
	safe[0] = device;
	return TRUE;
}

static Fd handle_by_link(const char *link, FileIdentity *identity)
{
	Fd handle = open(link, O_PATH | O_CLOEXEC);

	if (!identity_read(handle, identity))
		fd_close(&handle);
	return handle;
}

/* The process's own hold on the file finds it even if it has been deleted or moved. */
static Fd handle_by_process(const JitOrigin *origin, FileIdentity *identity)
{
	g_autofree char *held = g_strdup_printf("/proc/%d/fd/%d", origin->pid, origin->descriptor);
	g_autofree char *mapped = link_to_mapping(origin->pid, origin->start, origin->end);
	g_auto(Fd) handle = origin->held_inode ? handle_by_link(held, identity) : -1;

	if (handle >= 0 && (guint32)identity->inode == origin->held_inode)
		return g_steal_fd(&handle);
	fd_close(&handle);
	handle = origin->end ? handle_by_link(mapped, identity) : -1;
	return handle >= 0 && identity->inode == origin->inode ? g_steal_fd(&handle) : -1;
}

/* Looks at each folder before it looks inside. The last step follows no link. */
static Fd handle_by_path(const JitOrigin *origin, JitOpener *opener, FileIdentity *identity,
			 gboolean *refused)
{
	g_auto(Fd) folder = -1;
	const char *name = origin->path;

	for (const char *slash = name; origin->root && (slash = strchr(name, '/'));) {
		g_autofree char *prefix = g_strndup(origin->path, MAX(slash - origin->path, 1));

		name = slash + 1;
		fd_close(&folder);
		folder = handle_below(root_fd(origin->root), prefix, 0, identity);
		if (folder < 0)
			return -1;
		*refused = !is_safe(origin, opener, identity->device);
		if (*refused)
			return -1;
	}

	Fd handle = folder < 0 ? -1 : openat(folder, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);

	if (!identity_read(handle, identity))
		fd_close(&handle);
	return handle;
}

static gboolean is_own(const JitOrigin *origin, const FileIdentity *identity)
{
	pid_t inner_pid;
	uid_t owner_now;

	/* The low bits, since overlayfs may put a layer's number in the high ones. */
	if (origin->end && (guint32)identity->inode != (guint32)origin->inode)
		return FALSE;
	if (identity->owner == origin->owner ||
	    (origin->held_inode && (guint32)identity->inode == origin->held_inode))
		return TRUE;
	/* A process may have mapped its jitdump before it gave up root. */
	if (origin->end && (identity->owner == 0 || origin->owner == JIT_NO_OWNER))
		return TRUE;
	return jit_identify(origin->pid, &inner_pid, &owner_now) && identity->owner == owner_now;
}

static Fd reopen(int handle)
{
	g_autofree char *link = g_strdup_printf("/proc/self/fd/%d", handle);

	/* Without O_NONBLOCK, a lease on the file would make this wait. */
	return open(link, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
}

Fd jit_origin_open_path(const JitOrigin *origin, FileIdentity *identity, gboolean *refused)
{
	JitOpener opener = {0};

	*refused = FALSE;

	g_auto(Fd) handle = handle_by_path(origin, &opener, identity, refused);

	if (handle < 0)
		return -1;
	/* The kernel's files, where a read can take what it returns, have no size. */
	*refused = !S_ISREG(identity->mode) || !identity->size ||
		   !is_safe(origin, &opener, identity->device);
	return *refused ? -1 : reopen(handle);
}

Fd jit_origin_open(const JitOrigin *origin, JitOpener *opener, gboolean *refused)
{
	FileIdentity identity;
	struct stat status;
	g_auto(Fd) handle = handle_by_process(origin, &identity);

	*refused = FALSE;
	if (handle < 0)
		handle = handle_by_path(origin, opener, &identity, refused);
	if (handle < 0 || (identity.device == opener->device && identity.inode == opener->inode))
		return -1;
	*refused = !S_ISREG(identity.mode) || !is_safe(origin, opener, identity.device) ||
		   !is_own(origin, &identity) || fstat(handle, &status) || status.st_nlink > 1;
	if (*refused)
		return -1;

	Fd fd = reopen(handle);

	if (fd >= 0) {
		opener->device = identity.device;
		opener->inode = identity.inode;
	}
	return fd;
}
