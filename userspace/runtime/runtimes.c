#include "runtime/runtime.h"

#define RUNTIME_ADDRESS(name, kind, frame_kind) [kind] = &name##_runtime,

const Runtime *runtime_of(enum runtime_kind kind)
{
	static const Runtime *const runtimes[] = {RUNTIMES(RUNTIME_ADDRESS)};

	return runtimes[kind];
}
