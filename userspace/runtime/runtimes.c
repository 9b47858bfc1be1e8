#include "runtime/runtime.h"

extern const Runtime python_runtime, hotspot_runtime, v8_runtime;

const Runtime *const runtimes[] = {&python_runtime, &hotspot_runtime, &v8_runtime, NULL};
