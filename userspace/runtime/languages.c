#include "runtime/languages.h"

#include "runtime/runtime.h"

#define RUNTIME_LANGUAGE(name, kind, frame_kind) [frame_kind] = &name##_runtime.language,

static const Language *const languages[] = {
	[FRAME_NATIVE] = &(const Language){"native", "Native", "native", 22, 88},
	[FRAME_KERNEL] = &(const Language){"kernel", "Kernel", "kernel", 268, 62},
	[FRAME_JIT] = &(const Language){"jit", "JIT", NULL, 172, 50},
	[FRAME_MARKER] = &(const Language){"marker", "Marker", NULL, 340, 35},
	[KIND_PROCESS] = &(const Language){"process", "Process", NULL, 220, 10},
	RUNTIMES(RUNTIME_LANGUAGE)};

const Language *language_of(guint kind)
{
	return languages[kind];
}
