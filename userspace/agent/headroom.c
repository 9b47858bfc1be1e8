#include "agent/headroom.h"

#include <string.h>

typedef struct {
	const char *line;  /* in /proc/self/cgroup, before the path */
	const char *mount; /* where systemd and container runtimes put it */
	const char *limit;
	const char *held; /* in memory.stat: what cannot be reclaimed */
} Hierarchy;

static const Hierarchy hierarchies[] = {
	{"0::", "/sys/fs/cgroup", "memory.max", "anon "},
	{":memory:", "/sys/fs/cgroup/memory", "memory.limit_in_bytes", "total_rss "},
};

/* The number that follows `key` at the start of a line, or `otherwise`. */
static guint64 read_number(const char *folder, const char *file, const char *key, guint64 otherwise)
{
	g_autofree char *path = g_build_filename(folder, file, NULL);
	g_autofree char *text = NULL;
	g_auto(GStrv) lines =
		g_strsplit(g_file_get_contents(path, &text, NULL, NULL) ? text : "", "\n", -1);

	for (char **line = lines; *line; line++) {
		const char *value =
			g_str_has_prefix(*line, key) ? g_strchug(*line + strlen(key)) : "";

		if (g_ascii_isdigit(*value))
			return g_ascii_strtoull(value, NULL, 10);
	}
	return otherwise;
}

static guint64 left_in(const Hierarchy *hierarchy, const char *cgroups)
{
	const char *found = strstr(cgroups, hierarchy->line);
	const char *path = found ? found + strlen(hierarchy->line) : "";
	g_autofree char *folder =
		g_strdup_printf("%s%.*s", hierarchy->mount, (int)strcspn(path, "\n"), path);
	guint64 least = G_MAXUINT64;

	for (; found && strlen(folder) >= strlen(hierarchy->mount); *strrchr(folder, '/') = 0) {
		guint64 limit = read_number(folder, hierarchy->limit, "", G_MAXUINT64);

		if (limit >= G_MAXINT64 / 2)
			continue;

		guint64 held = read_number(folder, "memory.stat", hierarchy->held, 0);

		least = MIN(least, limit - MIN(limit, held));
	}
	return least;
}

guint64 headroom_read(void)
{
	g_autofree char *cgroups = NULL;
	guint64 least = read_number("/proc", "meminfo", "MemAvailable:", G_MAXUINT64 >> 10) << 10;

	g_file_get_contents("/proc/self/cgroup", &cgroups, NULL, NULL);
	for (gsize i = 0; cgroups && i < G_N_ELEMENTS(hierarchies); i++) {
		guint64 left = left_in(&hierarchies[i], cgroups);

		least = MIN(least, left);
	}
	return least;
}
