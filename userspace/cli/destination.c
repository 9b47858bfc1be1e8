#include "cli/destination.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "base/error.h"
#include "base/fd.h"

#define MAX_LINKS 40

/* Where a path leads. It is found again for writing, since a command may have remade a folder. */
typedef struct {
	Fd folder, file; /* O_PATH; `file` is -1 if there is none yet */
	char name[NAME_MAX + 1];
	struct stat status;
	gboolean is_descriptor; /* reached through /proc/PID/fd */
	uid_t link_owner;	/* of links on the way that are not root's, or 0 */
} FileLocation;

static void place_clear(FileLocation *place)
{
	fd_close(&place->folder);
	fd_close(&place->file);
}

static gboolean fail(GError **error, int cause)
{
	if (cause == ENOENT)
		return error_failed(
			error,
			"its folder does not exist; make it, or choose another path with -o");
	return error_failed(error, "%s; choose another path with -o", g_strerror(cause));
}

static gboolean fail_for_link(GError **error, uid_t owner)
{
	return error_failed(
		error,
		"a symbolic link of user %u leads out of that user's folders, and root does not follow it; remove it, or give the real path",
		owner);
}

/* -1, which fchown() leaves alone, unless this is root under sudo. */
static guint32 sudo_id(const char *variable)
{
	const char *text = geteuid() ? NULL : g_getenv(variable);
	guint64 id = G_MAXUINT32;

	if (text)
		g_ascii_string_to_unsigned(text, 10, 0, G_MAXUINT32, &id, NULL);
	return id;
}

/* Opens `name` in the folder. Only the kernel can follow the links in /proc. */
static gboolean open_name(FileLocation *place)
{
	struct statfs system;

	place->file = openat(place->folder, place->name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
	if (place->file < 0 || fstat(place->file, &place->status))
		return FALSE;
	place->is_descriptor = S_ISLNK(place->status.st_mode) && !fstatfs(place->file, &system) &&
			       system.f_type == PROC_SUPER_MAGIC;
	if (!place->is_descriptor)
		return TRUE;
	fd_close(&place->file);
	place->file = openat(place->folder, place->name, O_PATH | O_CLOEXEC);
	return place->file >= 0 && !fstat(place->file, &place->status);
}

/* Puts the link's target at the front of what is left of the path. */
static gboolean follow_link(FileLocation *place, GString *rest, GError **error)
{
	char target[PATH_MAX];
	ssize_t length = readlinkat(place->file, "", target, sizeof(target));
	uid_t owner = place->status.st_uid;

	if (length < 0)
		return fail(error, errno);
	if (!geteuid() && owner) {
		if (place->link_owner && place->link_owner != owner)
			return fail_for_link(error, owner);
		place->link_owner = owner;
	}
	g_string_prepend_len(rest, target, length);
	fd_close(&place->file);
	return TRUE;
}

static gboolean walk(FileLocation *place, const char *path, GError **error)
{
	g_autoptr(GString) rest = g_string_new(path);

	place->folder = open(".", O_PATH | O_CLOEXEC);
	for (guint links = 0; links <= MAX_LINKS;) {
		gsize length = rest->str[0] == '/' ? 1 : strcspn(rest->str, "/");

		if (!length || length > NAME_MAX)
			return fail(error, length ? ENAMETOOLONG : EISDIR);
		g_strlcpy(place->name, rest->str, length + 1);
		g_string_erase(rest, 0, (gssize)length);
		if (!open_name(place))
			return (errno == ENOENT && !rest->len) || fail(error, errno);
		if (S_ISLNK(place->status.st_mode)) {
			if (!follow_link(place, rest, error))
				return FALSE;
			links++;
		} else if (S_ISDIR(place->status.st_mode)) {
			fd_close(&place->folder);
			place->folder = g_steal_fd(&place->file);
			g_string_erase(rest, 0, (gssize)strspn(rest->str, "/"));
		} else {
			return !rest->len || fail(error, ENOTDIR);
		}
	}
	return fail(error, ELOOP);
}

static gboolean find(FileLocation *place, const char *path, GError **error)
{
	struct stat folder;

	if (!walk(place, path, error))
		return FALSE;
	if (fstat(place->folder, &folder))
		return fail(error, errno);
	if (place->link_owner && place->link_owner != folder.st_uid)
		return fail_for_link(error, place->link_owner);
	if (place->file < 0)
		return TRUE;

	mode_t mode = place->status.st_mode;
	uid_t owner = place->status.st_uid;

	if (S_ISBLK(mode) || (S_ISSOCK(mode) && !place->is_descriptor))
		return error_failed(error, "it is a disk or a socket; choose another path with -o");
	/* In a folder like /tmp, only root can replace a stranger's file, and a FIFO is a trap. */
	if (folder.st_mode & S_ISVTX && owner != geteuid() && owner != sudo_id("SUDO_UID") &&
	    (S_ISREG(mode) ? geteuid() && geteuid() != folder.st_uid : owner != folder.st_uid))
		return error_failed(error, "it belongs to user %u; choose another path with -o",
				    owner);
	return TRUE;
}

static DestinationKind kind_of(const FileLocation *place)
{
	struct stat out;

	if (place->file < 0 || (S_ISREG(place->status.st_mode) && !place->is_descriptor))
		return DESTINATION_FILE;
	if (place->is_descriptor && !fstat(STDOUT_FILENO, &out) &&
	    out.st_dev == place->status.st_dev && out.st_ino == place->status.st_ino)
		return DESTINATION_STDOUT;
	return DESTINATION_STREAM;
}

struct OpenDestination {
	FileLocation place;
	DestinationKind kind;
	Fd fd;
	char *temporary; /* the name in the folder of a file that is yet to be put in place */
	int failure;	 /* of a write */
	struct sigaction on_broken_pipe;
};

static gboolean open_temporary(OpenDestination *out, GError **error)
{
	const FileLocation *place = &out->place;
	g_autofree char *name =
		g_strdup_printf(".smolder-%08x%08x", g_random_int(), g_random_int());
	/* A file keeps its mode, within the umask. */
	mode_t mode = place->file < 0 ? 0666 : (place->status.st_mode & 0666) | 0600;

	out->fd = openat(place->folder, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
	if (out->fd < 0)
		return fail(error, errno);
	out->temporary = g_steal_pointer(&name);

	/* Some file systems have no owners; the profile is worth more than its owner. */
	G_GNUC_UNUSED int given = fchown(out->fd, sudo_id("SUDO_UID"), sudo_id("SUDO_GID"));

	return TRUE;
}

static gboolean open_stream(OpenDestination *out, GError **error)
{
	g_autofree char *checked = g_strdup_printf("/proc/self/fd/%d", out->place.file);

	out->fd = out->kind == DESTINATION_STDOUT
			  ? fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0)
			  : open(checked, O_WRONLY | O_APPEND | O_NOCTTY | O_CLOEXEC);
	return out->fd >= 0 || fail(error, errno);
}

/* Opens nothing yet. */
static OpenDestination *locate(const char *path, GError **error)
{
	g_autoptr(OpenDestination) out = g_new(OpenDestination, 1);
	gboolean is_dash = g_str_equal(path, "-");

	*out = (OpenDestination){.place = {.folder = -1, .file = -1}, .fd = -1};
	/* A reader that leaves must not cost the other outputs. */
	sigaction(SIGPIPE, &(struct sigaction){.sa_handler = SIG_IGN}, &out->on_broken_pipe);
	if (!is_dash && !find(&out->place, path, error))
		return NULL;
	out->kind = is_dash ? DESTINATION_STDOUT : kind_of(&out->place);
	return g_steal_pointer(&out);
}

OpenDestination *destination_open(const char *path, GError **error)
{
	g_autoptr(OpenDestination) out = locate(path, error);

	if (!out ||
	    !(out->kind == DESTINATION_FILE ? open_temporary(out, error) : open_stream(out, error)))
		return NULL;
	return g_steal_pointer(&out);
}

void destination_abandon(OpenDestination *out)
{
	if (!out)
		return;
	if (out->temporary)
		unlinkat(out->place.folder, out->temporary, 0);
	sigaction(SIGPIPE, &out->on_broken_pipe, NULL);
	fd_close(&out->fd);
	place_clear(&out->place);
	g_free(out->temporary);
	g_free(out);
}

void destination_put(OpenDestination *out, const char *data, gsize size)
{
	while (size && !out->failure) {
		ssize_t written = write(out->fd, data, size);

		if (written >= 0) {
			data += written;
			size -= written;
		} else if (errno == EAGAIN) {
			poll(&(struct pollfd){.fd = out->fd, .events = POLLOUT}, 1, -1);
		} else if (errno != EINTR) {
			out->failure = errno;
		}
	}
}

gboolean destination_wants_more(const OpenDestination *out)
{
	return !out->failure;
}

gboolean destination_finish(OpenDestination *out, GError **error)
{
	const FileLocation *place = &out->place;

	/* A reader such as `head` has had enough. */
	if (out->failure && out->failure != EPIPE)
		return error_failed(error, "%s", g_strerror(out->failure));
	if (out->temporary && (close(g_steal_fd(&out->fd)) ||
			       renameat(place->folder, out->temporary, place->folder, place->name)))
		return fail(error, errno);
	g_clear_pointer(&out->temporary, g_free);
	return TRUE;
}

gboolean destination_check(const char *path, DestinationKind *kind, GError **error)
{
	g_autoptr(OpenDestination) trial = locate(path, error);

	if (!trial)
		return FALSE;
	*kind = trial->kind;
	if (*kind != DESTINATION_STDOUT && trial->place.file >= 0 &&
	    faccessat(trial->place.folder, trial->place.name, W_OK, AT_EACCESS))
		return fail(error, errno);
	return *kind != DESTINATION_FILE || open_temporary(trial, error);
}
