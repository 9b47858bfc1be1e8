/* A source map's text. */
#include "runtime/v8/source_map.h"

int LLVMFuzzerTestOneInput(const guint8 *data, size_t size)
{
	FILE *file = size ? fmemopen((void *)data, size, "r") : NULL;
	g_autoptr(SourceMap) map = file ? source_map_read(file, "/app/dist", NULL) : NULL;
	SourceOrigin origin;

	g_log_set_always_fatal(G_LOG_LEVEL_CRITICAL | G_LOG_LEVEL_WARNING);
	for (guint32 i = 0; map && i < 64; i++) {
		if (!source_map_find(map, (TextPoint){i % 4, i / 4 * i}, &origin))
			continue;
		g_assert_true(g_utf8_validate(origin.file, -1, NULL));
		g_assert_true(!origin.name || g_utf8_validate(origin.name, -1, NULL));
	}
	if (file)
		fclose(file);
	return 0;
}
