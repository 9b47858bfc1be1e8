/* What is known of the runtimes that generate code, and the advice that gets their frames named. */
#pragma once

#include <glib.h>

/* Of two in one process, the later is taken for the maker of its code. */
typedef enum {
	JIT_UNKNOWN_RUNTIME,
	JIT_PYTHON,
	JIT_LUA,
	JIT_NUMBA,
	JIT_LUAJIT,
	JIT_PYPY,
	JIT_WASMTIME,
	JIT_BEAM,
	JIT_DOTNET,
	JIT_BUN,
	JIT_DENO,
	JIT_NODE,
	JIT_HOTSPOT,
	JIT_RUNTIMES
} JitRuntime;

/* The runtime that a mapped file belongs to, going by its name. */
JitRuntime jit_runtime_of(const char *path);

typedef enum {
	FRAME_POINTERS_UNKNOWN,
	FRAME_POINTERS_KEPT,
	FRAME_POINTERS_ABSENT,
} FramePointers;

FramePointers jit_runtime_frame_pointers(JitRuntime runtime);
/* Whether smolder has no walker for it, so that its interpreted functions are never shown. */
gboolean jit_runtime_is_unwalked(JitRuntime runtime);

/* It starts as zeros. */
typedef struct {
	guint64 frames, unnamed, samples;
	gboolean is_given;
} JitHints[JIT_RUNTIMES];

/*
 * Each returns a message for the user, once a runtime; or NULL. They are only for processes that
 * write neither a perf map nor a jitdump: the others have taken the advice.
 */
char *jit_hints_count_frame(JitHints hints, JitRuntime runtime, gboolean is_named);
/* For a sample that passes through the file of an unwalked runtime. */
char *jit_hints_count_sample(JitHints hints, JitRuntime runtime);
