#include "runtime/runtime.h"

extern const Runtime python_runtime, hotspot_runtime, v8_runtime;

const Runtime *const runtimes[] = {&python_runtime, &hotspot_runtime, &v8_runtime, NULL};

void *runtime_common(const RuntimeSubject *subject, const char *name, void *(*make)(void),
		     GDestroyNotify free)
{
	if (!g_datalist_get_data(subject->common, name))
		g_datalist_set_data_full(subject->common, name, make(), free);
	return g_datalist_get_data(subject->common, name);
}
