/* Label matchers, parsed and applied. */
#include "profile/matcher.h"

int LLVMFuzzerTestOneInput(const guint8 *data, size_t size)
{
	g_autofree char *text = g_strndup((const char *)data, size);
	g_autoptr(Matchers) matchers = matchers_new();

	g_log_set_always_fatal(G_LOG_LEVEL_CRITICAL | G_LOG_LEVEL_WARNING);
	if (matchers_add(matchers, text, NULL))
		matchers_match(matchers, (char *[]){"service", "api-1", "thread", "cut\xc3", NULL});
	return 0;
}
