#include "store/folder.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/error.h"

#define NUMBER_DIGITS 12
#define SUFFIX ".db"
#define DAMAGED_SUFFIX ".db.damaged"
#define LOCK_NAME "lock"

G_DEFINE_AUTOPTR_CLEANUP_FUNC(DIR, closedir)

char *folder_path(const char *directory, guint64 first, gboolean damaged)
{
	return g_strdup_printf("%s/%0*" G_GUINT64_FORMAT "%s", directory, NUMBER_DIGITS, first,
			       damaged ? DAMAGED_SUFFIX : SUFFIX);
}

static int compare_entries(const void *a, const void *b)
{
	guint64 left = ((const FolderEntry *)a)->first, right = ((const FolderEntry *)b)->first;

	return (left > right) - (left < right);
}

static gboolean describe(DIR *listing, const struct dirent *found, FolderDetail detail,
			 FolderEntry *entry)
{
	const char *name = found->d_name;
	struct stat status;

	if (strspn(name, "0123456789") != NUMBER_DIGITS)
		return FALSE;
	*entry = (FolderEntry){.first = g_ascii_strtoull(name, NULL, 10),
			       .damaged = g_str_equal(name + NUMBER_DIGITS, DAMAGED_SUFFIX)};
	if (!entry->damaged && !g_str_equal(name + NUMBER_DIGITS, SUFFIX))
		return FALSE;
	if (detail == FOLDER_NAMES && found->d_type == DT_REG)
		return TRUE;
	if (fstatat(dirfd(listing), name, &status, AT_SYMLINK_NOFOLLOW) || !S_ISREG(status.st_mode))
		return FALSE;
	entry->bytes = status.st_size;
	entry->modified = CLAMP(status.st_mtime, 0, G_MAXINT64 / SECOND - 1) * SECOND +
			  status.st_mtim.tv_nsec;
	return TRUE;
}

GArray *folder_list(const char *directory, FolderDetail detail, GError **error)
{
	g_autoptr(DIR) listing = opendir(directory);

	if (!listing) {
		int number = errno;

		(void)error_failed(
			error, "cannot read the store in %s: %s%s", directory, g_strerror(number),
			number == EACCES   ? "; it belongs to the agent's user, so try sudo"
			: number == ENOENT ? "; start `smolder agent`, or give its --data-dir"
					   : "");
		return NULL;
	}

	GArray *entries = g_array_new(FALSE, FALSE, sizeof(FolderEntry));
	FolderEntry entry;

	for (const struct dirent *found; (found = readdir(listing));)
		if (describe(listing, found, detail, &entry))
			g_array_append_val(entries, entry);
	g_array_sort(entries, compare_entries);
	return entries;
}

char *folder_set_aside(const char *directory, guint64 first, const GError *damage)
{
	g_autofree char *path = folder_path(directory, first, FALSE);
	g_autofree char *aside = folder_path(directory, first, TRUE);
	g_autofree char *journal = g_strconcat(path, "-journal", NULL);

	if (rename(path, aside))
		return g_strdup_printf("%s, and is passed over", damage->message);
	unlink(journal);
	return g_strdup_printf("%s, and was set aside as %s", damage->message, aside);
}

/* Whether the folder holds only what this user's agent would have put there. */
static gboolean is_dedicated(const char *directory)
{
	static const char *const shared[] = {"/tmp", "/var/tmp", "/dev/shm", "/run/lock", NULL};
	static const char ours[] =
		"^(\\.\\.?$|\\d+\\.db|cursor-|token|lost\\+found$|" LOCK_NAME "$)";
	g_autofree char *real = realpath(directory, NULL);
	g_autoptr(GRegex) regex = g_regex_new(ours, G_REGEX_RAW, 0, NULL);
	g_autoptr(DIR) listing = opendir(directory);
	struct stat status;

	if (!real || !listing || g_strv_contains(shared, real))
		return FALSE;
	for (const struct dirent *found; (found = readdir(listing));)
		if (!g_regex_match(regex, found->d_name, 0, NULL) ||
		    (*found->d_name != '.' &&
		     (fstatat(dirfd(listing), found->d_name, &status, AT_SYMLINK_NOFOLLOW) ||
		      (status.st_uid != geteuid() && status.st_uid != 0))))
			return FALSE;
	return TRUE;
}

static gboolean make_private(const char *directory, GError **error)
{
	g_autofree char *path = g_canonicalize_filename(directory, NULL);
	g_autofree char *parent = g_path_get_dirname(path);
	struct stat link, status;

	if (g_mkdir_with_parents(parent, 0755) || (mkdir(directory, 0700) && errno != EEXIST) ||
	    lstat(path, &link) || stat(directory, &status))
		return error_failed(error,
				    "cannot make the folder %s: %s; choose another with --data-dir",
				    directory, g_strerror(errno));
	if (!S_ISDIR(status.st_mode))
		return error_failed(error, "%s is not a folder; choose another --data-dir",
				    directory);
	if (status.st_uid != geteuid() || (link.st_uid != geteuid() && link.st_uid != 0))
		return error_failed(
			error,
			"%s belongs to user %u, and the agent runs as user %u; change its "
			"owner, or choose another --data-dir",
			directory, status.st_uid != geteuid() ? status.st_uid : link.st_uid,
			geteuid());
	if (!(status.st_mode & 077))
		return TRUE;

	/* A folder with other uses, such as /tmp, keeps its mode. Our files are private anyway. */
	if (is_dedicated(directory) && !chmod(directory, 0700))
		status.st_mode = 0700;
	if (status.st_mode & 022)
		return error_failed(
			error,
			"other users can write to %s (mode %04o); give --data-dir a folder "
			"of its own",
			directory, status.st_mode & 07777);
	return TRUE;
}

static gboolean is_same_file(int fd, const char *path)
{
	struct stat held, named;

	return fd >= 0 && !fstat(fd, &held) && !stat(path, &named) && held.st_dev == named.st_dev &&
	       held.st_ino == named.st_ino;
}

static gboolean refuse_lock(const char *directory, Fd *fd, GError **error)
{
	int number = errno;

	fd_close(fd);
	if (number == EAGAIN)
		return error_failed(error,
				    "another agent is already using %s; stop it, or choose another "
				    "--data-dir",
				    directory);
	return error_failed(error, "cannot lock %s: %s", directory, g_strerror(number));
}

gboolean folder_claim(const char *directory, FolderClaim *claim, GError **error)
{
	g_autofree char *path = g_build_filename(directory, LOCK_NAME, NULL);

	if (!make_private(directory, error))
		return FALSE;
	if (!is_same_file(claim->folder, directory)) {
		fd_close(&claim->folder);
		claim->folder = open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
		/* Some network file systems cannot lock a folder. */
		if (claim->folder < 0 ||
		    (flock(claim->folder, LOCK_EX | LOCK_NB) && errno == EAGAIN))
			return refuse_lock(directory, &claim->folder, error);
	}
	if (is_same_file(claim->file, path))
		return TRUE;
	fd_close(&claim->file);
	claim->file =
		openat(claim->folder, LOCK_NAME, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
	return (claim->file >= 0 &&
		!fcntl(claim->file, F_OFD_SETLK, &(struct flock){.l_type = F_WRLCK})) ||
	       refuse_lock(directory, &claim->file, error);
}

gboolean folder_claim_holds(const char *directory, const FolderClaim *claim)
{
	g_autofree char *path = g_build_filename(directory, LOCK_NAME, NULL);

	return is_same_file(claim->folder, directory) && is_same_file(claim->file, path);
}

void folder_release(FolderClaim *claim)
{
	fd_close(&claim->file);
	fd_close(&claim->folder);
}

gboolean folder_is_claimed(const char *directory)
{
	g_autofree char *path = g_build_filename(directory, LOCK_NAME, NULL);
	g_auto(Fd) fd = open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
	struct flock lock = {.l_type = F_RDLCK};

	return fd >= 0 && !fcntl(fd, F_OFD_GETLK, &lock) && lock.l_type != F_UNLCK;
}

gboolean folder_save(const char *directory, const char *name, const char *text, GError **error)
{
	g_autofree char *path = g_build_filename(directory, name, NULL);
	g_autofree char *line = g_strconcat(text, "\n", NULL);

	return g_file_set_contents_full(
		path, line, -1, G_FILE_SET_CONTENTS_CONSISTENT | G_FILE_SET_CONTENTS_DURABLE, 0600,
		error);
}

char *folder_load(const char *directory, const char *name)
{
	g_autofree char *path = g_build_filename(directory, name, NULL);
	char *text = NULL;

	return g_file_get_contents(path, &text, NULL, NULL) ? g_strstrip(text) : NULL;
}
