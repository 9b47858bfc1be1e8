#include "worker/cache.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "base/order.h"

#define MAX_BYTES (512 << 20)
/* What a file is charged at least, which bounds their number. */
#define LEAST_BYTES (256 << 10)
#define KEY_DIGITS (2 * sizeof(IndexKey))
#define OPEN_FLAGS (O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK)

typedef struct {
	char name[KEY_DIGITS + sizeof(".scratch")];
	gint64 used, size;
} CachedFile;

static char *folder_path(void)
{
	const char *chosen = g_getenv(CACHE_VARIABLE);

	if (chosen)
		return g_path_is_absolute(chosen) ? g_build_filename(chosen, "index", NULL) : NULL;
	return g_build_filename(geteuid() ? g_get_user_cache_dir() : "/var/cache", "smolder/index",
				NULL);
}

/* Whoever could write to it could name others' functions, and whoever could read it would learn
 * them. */
static Fd open_folder(void)
{
	g_autofree char *path = folder_path();
	g_auto(Fd) folder = path && !g_mkdir_with_parents(path, 0700)
				    ? open(path, O_RDONLY | O_DIRECTORY | OPEN_FLAGS)
				    : -1;
	struct stat status;

	if (fstat(folder, &status) || status.st_uid != geteuid() || status.st_mode & 077)
		return -1;
	return g_steal_fd(&folder);
}

static int compare_files(const void *a, const void *b)
{
	return ORDER(((const CachedFile *)b)->used, ((const CachedFile *)a)->used);
}

/* Deletes the files that have gone unused for longest. A reader that has one mapped keeps it. */
static void keep_to_size(int folder)
{
	g_autoptr(GArray) files = g_array_new(FALSE, FALSE, sizeof(CachedFile));
	DIR *listing = fdopendir(openat(folder, ".", O_RDONLY | O_CLOEXEC));
	gint64 total = 0;

	for (const struct dirent *entry; listing && (entry = readdir(listing));) {
		CachedFile file;
		struct stat status;

		if (strspn(entry->d_name, "0123456789abcdef") != KEY_DIGITS ||
		    g_strlcpy(file.name, entry->d_name, sizeof(file.name)) >= sizeof(file.name) ||
		    fstatat(folder, file.name, &status, AT_SYMLINK_NOFOLLOW))
			continue;
		file.used = status.st_mtim.tv_sec;
		file.size = MAX(status.st_size, LEAST_BYTES);
		/* A host that runs many new programs must not lose its indexes to their notes. */
		if (!status.st_size)
			file.used -= 30 * 24 * 3600;
		g_array_append_val(files, file);
	}
	g_clear_pointer(&listing, closedir);
	g_array_sort(files, compare_files);
	for (guint i = 0; i < files->len; i++) {
		const CachedFile *file = &g_array_index(files, CachedFile, i);

		if (total + file->size > MAX_BYTES)
			unlinkat(folder, file->name, 0);
		else
			total += file->size;
	}
}

static IndexState look_up(Fetch *fetch, int folder, const char *name, const char *part)
{
	Fd index = openat(folder, name, O_RDONLY | OPEN_FLAGS);

	if (index >= 0) {
		futimens(index, NULL);
		descriptors_add(&fetch->found, index);
		return INDEX_SEEN;
	}

	g_auto(Fd) note = openat(folder, part, O_WRONLY | O_CREAT | O_EXCL | OPEN_FLAGS, 0600);

	if (note < 0)
		return errno == EEXIST ? INDEX_SEEN : INDEX_UNAVAILABLE;
	keep_to_size(folder);
	return INDEX_NEW;
}

/* The lock travels with the descriptor, so it lasts as long as the indexer does. */
static void begin(Fetch *fetch, int folder, const char *name, const char *part)
{
	g_autofree char *scratch_name = g_strconcat(name, ".scratch", NULL);
	g_auto(Fd) file = openat(folder, part, O_RDWR | O_CREAT | OPEN_FLAGS, 0600);

	if (flock(file, LOCK_EX | LOCK_NB))
		return;
	futimens(file, NULL);
	keep_to_size(folder);
	descriptors_add(&fetch->found, g_steal_fd(&file));
	descriptors_add(&fetch->found, openat(folder, scratch_name,
					      O_RDWR | O_CREAT | O_TRUNC | OPEN_FLAGS, 0600));
	unlinkat(folder, scratch_name, 0);
}

/* Another build of smolder may name functions in another way, or lay an index out in another. */
static char *name_of(const IndexKey *key)
{
	g_autoptr(GChecksum) digest = g_checksum_new(G_CHECKSUM_SHA256);
	struct stat self = {0};

	stat("/proc/self/exe", &self);
	g_checksum_update(digest, (const guint8 *)&self.st_size, sizeof(self.st_size));
	g_checksum_update(digest, (const guint8 *)&self.st_mtim, sizeof(self.st_mtim));
	g_checksum_update(digest, key->bytes, sizeof(key->bytes));
	return g_strdup(g_checksum_get_string(digest));
}

void cache_serve(Fetch *fetch)
{
	g_auto(Fd) folder = open_folder();
	g_autofree char *name = name_of(&fetch->key), *part = g_strconcat(name, ".part", NULL);

	if (folder < 0)
		return;
	if (fetch->wanted.need == NEED_INDEX)
		fetch->index = look_up(fetch, folder, name, part);
	else if (fetch->wanted.need == NEED_INDEX_PART)
		begin(fetch, folder, name, part);
	else if (!renameat(folder, part, folder, name))
		keep_to_size(folder);
}
