#include "base/heap_library.h"

#include "base/error.h"

char *heap_library_find(GError **error)
{
	static const char *const places[] = {"../" HEAP_LIBRARY, "../../lib/smolder/" HEAP_LIBRARY};
	g_autofree char *program = g_file_read_link("/proc/self/exe", NULL), *path = NULL;

	for (gsize i = 0; i < G_N_ELEMENTS(places); i++) {
		g_free(path);
		path = g_canonicalize_filename(places[i], program);
		if (!g_file_test(path, G_FILE_TEST_IS_REGULAR))
			continue;
		if (!strpbrk(path, " :"))
			return g_steal_pointer(&path);
		(void)error_failed(
			error,
			"LD_PRELOAD cannot name %s: install smolder in a path with no space or colon",
			path);
		return NULL;
	}
	(void)error_failed(error, "alloc and heap need %s: install all of smolder, or use -e rss",
			   path);
	return NULL;
}
