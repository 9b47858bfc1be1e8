/* Tells the user how to get names when much of a runtime's generated code has none. */
#pragma once

#include <glib.h>

typedef enum {
	JIT_UNKNOWN_RUNTIME,
	JIT_HOTSPOT,
	JIT_NODE,
	JIT_DENO,
	JIT_DOTNET,
	JIT_PYTHON,
	JIT_BEAM,
	JIT_LUAJIT,
	JIT_WASMTIME,
	JIT_RUNTIMES
} JitRuntime;

/* The runtime that a mapped file belongs to, going by its name. */
JitRuntime jit_runtime_of(const char *path);

/* It starts as zeros. */
typedef struct {
	guint64 frames, unnamed;
	gboolean is_given;
} JitHints[JIT_RUNTIMES];

/* Counts a frame of generated code. Returns a message for the user, once a runtime; or NULL. */
char *jit_hints_count(JitHints hints, JitRuntime runtime, gboolean is_named);
