#include "runtime/runtime.h"

#define RUNTIME_ADDRESS(name, kind, frame_kind) [kind] = &name##_runtime,

const Runtime *runtime_of(enum runtime_kind kind)
{
	static const Runtime *const runtimes[] = {RUNTIMES(RUNTIME_ADDRESS)};

	return runtimes[kind];
}

void *runtime_common(const RuntimeSubject *subject, const char *name, void *(*make)(void),
		     GDestroyNotify free)
{
	if (!g_datalist_get_data(subject->common, name))
		g_datalist_set_data_full(subject->common, name, make(), free);
	return g_datalist_get_data(subject->common, name);
}
