/*
 * Opens binaries and debug files. Any step of that can wait for a file system without end, which is
 * why it has a process of its own. A file is looked at through a handle first, so a FIFO or a
 * device is never opened, and no path leads out of the root that it starts from.
 */
#include <fcntl.h>
#include <linux/fs.h>
#include <linux/magic.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>

#include "worker/cache.h"

#define DEBUG_FOLDER "/usr/lib/debug"
/* With `xino`, overlayfs keeps a layer's number in the bits above these. */
#define OVERLAY_INODE_MASK ((G_GUINT64_CONSTANT(1) << 48) - 1)

static Fd open_for_reading(int handle)
{
	char link[32];

	g_snprintf(link, sizeof(link), "/proc/self/fd/%d", handle);
	/* O_NONBLOCK: do not wait for a lease to be given up. */
	return open(link, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
}

/* A path in /proc/PID/maps starts from our root, and one in a perf record from the process's. */
static const char *path_within(int root, const char *path)
{
	g_autofree char *prefix = handle_path(root);
	gsize length = prefix ? strlen(prefix) : 0;

	return length > 1 && g_str_has_prefix(path, prefix) && path[length] == '/' ? path + length
										   : path;
}

static gboolean is_the_file(const FileFacts *facts, int handle, const FileIdentity *identity)
{
	struct statfs system;

	if (facts->identity.mode)
		return identity_same_contents(identity, &facts->identity);
	if (!S_ISREG(identity->mode) || identity_is_newer(identity, facts))
		return FALSE;
	if (identity->device == facts->device)
		return identity->inode == facts->inode;
	/* These two give stat() a device for each layer or subvolume. */
	return !((identity->inode ^ facts->inode) & OVERLAY_INODE_MASK) &&
	       !fstatfs(handle, &system) &&
	       (system.f_type == OVERLAYFS_SUPER_MAGIC || system.f_type == BTRFS_SUPER_MAGIC);
}

/* A mapping that has been split or merged since its record goes by another name in map_files. */
static Fd handle_by_overlap(const Fetch *fetch, FileIdentity *identity)
{
	g_autofree char *folder = g_strdup_printf("/proc/%d/map_files", fetch->facts.pid);
	g_autoptr(GDir) ranges = g_dir_open(folder, 0, NULL);

	for (const char *name; ranges && (name = g_dir_read_name(ranges));) {
		char *dash;
		guint64 start = strtoull(name, &dash, 16), end = strtoull(dash + !!*dash, NULL, 16);

		if (start >= fetch->facts.end)
			break;
		if (end <= fetch->facts.start)
			continue;

		Fd handle = handle_of_range(&fetch->facts, fetch->path, start, end, identity);

		if (handle >= 0)
			return handle;
	}
	return -1;
}

static Fd handle_by_path(Fetch *fetch, int root, const char *path, FileIdentity *identity)
{
	Fd handle = root >= 0 ? handle_below(root, path, 0, identity) : -1;

	if (handle >= 0 && !is_the_file(&fetch->facts, handle, identity)) {
		fetch->is_rewritten |= identity_is_recorded(identity, &fetch->facts) &&
				       identity->born < fetch->facts.wall;
		fd_close(&handle);
	}
	fetch->facts.found_by_path |= handle >= 0;
	return handle;
}

static Fd locate(Fetch *fetch)
{
	FileIdentity identity;
	g_auto(Fd) home = open("/", O_PATH | O_CLOEXEC);
	Fd handle = handle_of_mapping(&fetch->facts, fetch->path, &identity);

	if (handle < 0)
		handle = handle_by_path(fetch, fetch->root, fetch->path, &identity);
	if (handle < 0)
		handle = handle_by_overlap(fetch, &identity);
	if (handle < 0)
		handle = handle_by_path(fetch, home, fetch->path, &identity);
	if (handle >= 0 && fetch->facts.identity.mode &&
	    !identity_same_contents(&identity, &fetch->facts.identity))
		fd_close(&handle);
	if (handle >= 0)
		fetch->facts.identity = identity;
	return handle;
}

/* A file that is deleted and made again often gets the same inode number. */
static gboolean is_other_generation(const FileFacts *facts, int fd)
{
	long generation = 0;

	return facts->found_by_path && facts->generation && major(facts->identity.device) &&
	       !ioctl(fd, FS_IOC_GETVERSION, &generation) &&
	       (guint32)generation != facts->generation;
}

static void find_binary(Fetch *fetch)
{
	g_auto(Fd) handle = fetch->handle >= 0 ? dup(fetch->handle) : locate(fetch);
	g_auto(Fd) fd = handle >= 0 ? open_for_reading(handle) : -1;

	if (handle < 0 || (fd >= 0 && is_other_generation(&fetch->facts, fd)))
		fetch->cause = fetch->is_rewritten ? CAUSE_CHANGED : CAUSE_GONE;
	else if (fd < 0)
		fetch->cause = CAUSE_UNREADABLE;
	else
		descriptors_add(&fetch->found,
				g_steal_fd(fetch->wanted.need == NEED_HANDLE ? &handle : &fd));
}

/* Whoever can write to a shared folder must not get to name another user's functions. */
static gboolean is_trusted(const Fetch *fetch, int root, const FileIdentity *identity)
{
	FileIdentity top;

	return S_ISREG(identity->mode) &&
	       (identity->owner == 0 || identity->owner == geteuid() ||
		identity->owner == fetch->facts.identity.owner ||
		(identity_read(root, &top) && identity->owner == top.owner));
}

static void offer(Fetch *fetch, int root, const char *path)
{
	FileIdentity identity;
	g_auto(Fd) handle = handle_below(root, path, 0, &identity);

	if (handle < 0 || identity_same_contents(&identity, &fetch->facts.identity))
		return;
	if (is_trusted(fetch, root, &identity))
		descriptors_add(&fetch->found, open_for_reading(handle));
	else
		fetch->cause = CAUSE_REFUSED;
}

static char *build_id_path(const char *id)
{
	return g_strdup_printf(DEBUG_FOLDER "/.build-id/%.2s/%s.debug", id, *id ? id + 2 : "");
}

/* Where gdb looks, in its order. */
static GPtrArray *debug_paths(const Wanted *wanted, const char *binary)
{
	GPtrArray *paths = g_ptr_array_new_with_free_func(g_free);
	g_autofree char *folder = g_path_get_dirname(binary);

	if (*wanted->build_id)
		g_ptr_array_add(paths, build_id_path(wanted->build_id));
	if (*wanted->link) {
		g_ptr_array_add(paths, g_build_filename(folder, wanted->link, NULL));
		g_ptr_array_add(paths, g_build_filename(folder, ".debug", wanted->link, NULL));
		g_ptr_array_add(paths, g_build_filename(DEBUG_FOLDER, folder, wanted->link, NULL));
	}
	return paths;
}

/* A relative link starts from where the file that holds it really is, past any symlink. */
static void offer_beside(Fetch *fetch, int root, const char *holder)
{
	FileIdentity identity;
	g_auto(Fd) handle = handle_below(root, holder, 0, &identity);
	g_autofree char *real = handle >= 0 ? handle_path(handle) : NULL;

	if (!real)
		return;

	g_autofree char *folder = g_path_get_dirname(path_within(root, real));
	g_autofree char *path = g_build_filename(folder, fetch->wanted.shared_link, NULL);

	offer(fetch, root, path);
}

/* A package beside the binary, or the .dwo file: where it was made, or moved with the binary. */
static void find_split(Fetch *fetch, int root, const char *binary)
{
	const char *link = fetch->wanted.shared_link;
	g_autofree char *folder = g_path_get_dirname(binary);
	g_autofree char *package = g_strconcat(DEBUG_FOLDER, binary, ".dwp", NULL);
	g_autofree char *made =
		g_build_filename(g_path_is_absolute(link) ? "" : folder, link, NULL);
	g_autofree char *moved = g_build_filename(folder, basename(link), NULL);

	offer(fetch, root, package + strlen(DEBUG_FOLDER));
	offer(fetch, root, package);
	offer(fetch, root, made);
	offer(fetch, root, moved);
}

static void find_below(Fetch *fetch, int root, const char *binary)
{
	const Wanted *wanted = &fetch->wanted;
	g_autoptr(GPtrArray) paths = debug_paths(wanted, binary);

	if (wanted->need == NEED_SPLIT) {
		find_split(fetch, root, binary);
		return;
	}
	if (wanted->need == NEED_DEBUG) {
		for (guint i = 0; i < paths->len; i++)
			offer(fetch, root, paths->pdata[i]);
		return;
	}

	g_autofree char *by_id = build_id_path(wanted->shared_id);

	offer(fetch, root, by_id);
	if (g_path_is_absolute(wanted->shared_link)) {
		offer(fetch, root, wanted->shared_link);
		return;
	}
	offer_beside(fetch, root, binary);
	for (guint i = 0; i < paths->len; i++)
		offer_beside(fetch, root, paths->pdata[i]);
}

static void find_debug_files(Fetch *fetch)
{
	g_auto(Fd) home = open("/", O_PATH | O_CLOEXEC);
	int root = fetch->root >= 0 ? fetch->root : home;
	const char *within = path_within(root, fetch->path);
	FileIdentity ours, theirs;

	find_below(fetch, root, within);
	if (within != fetch->path)
		find_below(fetch, root, fetch->path);
	if (fetch->wanted.need == NEED_SPLIT || !identity_read(home, &ours) ||
	    !identity_read(root, &theirs) || identity_same_contents(&ours, &theirs))
		return;

	/* The host may have debug files for a container, which gets no say in the path. */
	g_autofree char *by_id =
		build_id_path(fetch->wanted.need == NEED_DEBUG ? fetch->wanted.build_id
							       : fetch->wanted.shared_id);

	offer(fetch, home, by_id);
}

static void find(Fetch *fetch)
{
	if (fetch->wanted.need <= NEED_BINARY)
		find_binary(fetch);
	else if (need_is_of_cache(fetch->wanted.need))
		cache_serve(fetch);
	else
		find_debug_files(fetch);
}

void opener_serve(void)
{
	fetch_serve(find);
}
