#include "runtime/runtime.h"

/* Weak until each reader is there. */
extern const Runtime python_runtime __attribute__((weak)), hotspot_runtime __attribute__((weak)),
	v8_runtime __attribute__((weak));

const Runtime *const runtimes[] = {&python_runtime, &hotspot_runtime, &v8_runtime, NULL};
