#include "capture/cgroup_paths.h"

#include <linux/magic.h>
#include <sys/vfs.h>

#include "base/error.h"
#include "process/procfs.h"

#define CGROUP_MOUNT "/sys/fs/cgroup"
#define HYBRID_MOUNT CGROUP_MOUNT "/unified"

static gboolean has_type(const char *directory, long type)
{
	struct statfs status;

	return g_file_test(directory, G_FILE_TEST_IS_DIR) && !statfs(directory, &status) &&
	       status.f_type == type;
}

gboolean cgroup_exists(const char *directory)
{
	return has_type(directory, CGROUP2_SUPER_MAGIC) || has_type(directory, CGROUP_SUPER_MAGIC);
}

char *cgroup_find(const char *path, GError **error)
{
	static const char *const mounts[] = {"", CGROUP_MOUNT "/perf_event", CGROUP_MOUNT,
					     HYBRID_MOUNT};

	for (gsize i = 0; *path && i < G_N_ELEMENTS(mounts); i++) {
		g_autofree char *candidate = g_build_filename(mounts[i], path, NULL);

		if (cgroup_exists(candidate))
			return g_canonicalize_filename(candidate, NULL);
	}
	(void)error_failed(
		error,
		"there is no cgroup \"%s\": give a directory under /sys/fs/cgroup, or a path as /proc/PID/cgroup shows it",
		path);
	return NULL;
}

char *cgroup_parent(const char *directory)
{
	g_autofree char *parent = g_path_get_dirname(directory);

	return cgroup_exists(parent) ? g_steal_pointer(&parent) : NULL;
}

char *cgroup_path_of(pid_t task)
{
	g_autofree char *text = procfs_read(task, "cgroup");
	g_autofree char *lines = g_strconcat("\n", text, NULL);
	const char *line = strstr(lines, "\n0::");
	const char *path = line ? line + strlen("\n0::") : NULL;

	return path ? g_strndup(path, strcspn(path, "\n")) : NULL;
}

char *cgroup_directory_of(const char *path)
{
	const char *mount =
		has_type(CGROUP_MOUNT, CGROUP2_SUPER_MAGIC) ? CGROUP_MOUNT : HYBRID_MOUNT;
	g_autofree char *directory = g_canonicalize_filename(path + (*path == '/'), mount);

	/* A path outside our cgroup namespace starts with "/..". */
	return g_str_has_prefix(directory, mount) && has_type(directory, CGROUP2_SUPER_MAGIC)
		       ? g_steal_pointer(&directory)
		       : NULL;
}

char *cgroup_around(const char *one, const char *other)
{
	gsize shared = 0;

	for (gsize at = 0;; at++) {
		if ((!one[at] || one[at] == '/') && (!other[at] || other[at] == '/'))
			shared = at;
		if (!one[at] || one[at] != other[at])
			return g_strndup(one, shared);
	}
}

// NOLINTNEXTLINE(misc-no-recursion)
static void add_members(GHashTable *all, const char *path, const char *const *files)
{
	g_autoptr(GDir) directory = g_dir_open(path, 0, NULL);

	for (const char *name; directory && (name = g_dir_read_name(directory));) {
		g_autofree char *child = g_build_filename(path, name, NULL), *text = NULL;

		if (g_file_test(child, G_FILE_TEST_IS_DIR))
			add_members(all, child, files);
		else if (g_strv_contains(files, name))
			g_file_get_contents(child, &text, NULL, NULL);
		for (char *at = text; at && g_ascii_isdigit(*at); at += *at == '\n')
			g_hash_table_add(all, GINT_TO_POINTER(g_ascii_strtoll(at, &at, 10)));
	}
}

GHashTable *cgroup_members(const char *directory, const char *const *files)
{
	GHashTable *all = g_hash_table_new(NULL, NULL);

	add_members(all, directory, files);
	return all;
}
