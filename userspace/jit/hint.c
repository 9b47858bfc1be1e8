#include "jit/hint.h"

#include <string.h>

#define MIN_UNNAMED 50
#define MIN_UNNAMED_PERCENT 20
#define MIN_SAMPLES 20

/* With no remedy, nothing that the user can do is known to name a runtime's generated code. */
static const struct {
	const char *files[4]; /* patterns */
	FramePointers frame_pointers;
	gboolean is_unwalked;
	const char *name, *remedy;
} runtimes[] = {
	[JIT_PYTHON] = {{"python*", "libpython*"}},
	[JIT_LUA] = {{"lua", "lua5*", "liblua5*", "liblua-5*"},
		     FRAME_POINTERS_UNKNOWN,
		     TRUE,
		     "Lua",
		     "only a profiler inside the program, built on debug.sethook, can see them"},
	[JIT_NUMBA] = {{"libllvmlite.so"}, FRAME_POINTERS_ABSENT},
	[JIT_LUAJIT] = {{"luajit*", "libluajit*"},
			FRAME_POINTERS_ABSENT,
			TRUE,
			"LuaJIT",
			"its own profiler (luajit -jp, or the module jit.p) shows them"},
	[JIT_PYPY] = {{"libpypy*"},
		      FRAME_POINTERS_ABSENT,
		      TRUE,
		      "PyPy",
		      "its own profiler, vmprof, shows them"},
	[JIT_WASMTIME] = {{"wasmtime"},
			  FRAME_POINTERS_KEPT,
			  FALSE,
			  "Wasmtime",
			  "run it with --profile=perfmap"},
	[JIT_BEAM] =
		{{"beam.smp"}, FRAME_POINTERS_KEPT, FALSE, "Erlang", "run it with +JPperf true"},
	[JIT_DOTNET] = {{"libcoreclr.so"},
			FRAME_POINTERS_KEPT,
			FALSE,
			".NET",
			"run it with DOTNET_PerfMapEnabled=1"},
	[JIT_BUN] = {{"bun", "bun.exe", "bun-profile"},
		     FRAME_POINTERS_KEPT,
		     TRUE,
		     "Bun",
		     "run it with BUN_JSC_useJITDump=1, which names the compiled ones"},
	[JIT_DENO] = {{"deno"},
		      FRAME_POINTERS_KEPT,
		      TRUE,
		      "Deno",
		      "run it with --v8-flags=--perf-basic-prof,--interpreted-frames-native-stack"},
	[JIT_NODE] = {{"node", "nodejs", "libnode.so*"},
		      FRAME_POINTERS_KEPT,
		      FALSE,
		      "Node",
		      "run it with --perf-basic-prof --interpreted-frames-native-stack"},
	[JIT_HOTSPOT] =
		{{"libjvm.so*"},
		 FRAME_POINTERS_KEPT,
		 FALSE,
		 "Java",
		 "run it with -XX:+PreserveFramePointer -agentpath:PATH/libsmolder-jvmti.so, or run `jcmd PID Compiler.perfmap`"},
};
G_STATIC_ASSERT(G_N_ELEMENTS(runtimes) == JIT_RUNTIMES);

/* A pattern may end in a star. This runs for each mapping of each process, so it is kept plain. */
static gboolean matches(const char *name, const char *pattern)
{
	while (*name && *name == *pattern)
		name++, pattern++;
	return *pattern == '*' || (!*pattern && (!*name || g_str_equal(name, " (deleted)")));
}

JitRuntime jit_runtime_of(const char *path)
{
	const char *slash = strrchr(path, '/');

	for (guint i = 1; slash && i < JIT_RUNTIMES; i++)
		for (guint j = 0; j < G_N_ELEMENTS(runtimes->files) && runtimes[i].files[j]; j++)
			if (matches(slash + 1, runtimes[i].files[j]))
				return i;
	return JIT_UNKNOWN_RUNTIME;
}

FramePointers jit_runtime_frame_pointers(JitRuntime runtime)
{
	return runtimes[runtime].frame_pointers;
}

gboolean jit_runtime_is_unwalked(JitRuntime runtime)
{
	return runtimes[runtime].is_unwalked;
}

static char *give(JitHints hints, JitRuntime runtime)
{
	const char *name = runtimes[runtime].name, *remedy = runtimes[runtime].remedy;

	if (hints[runtime].is_given)
		return NULL;
	hints[runtime].is_given = TRUE;
	if (runtimes[runtime].is_unwalked)
		return g_strdup_printf("the functions that %s runs are not shown: %s", name,
				       remedy);
	if (remedy)
		return g_strdup_printf("much of the code that %s generated has no name: %s", name,
				       remedy);
	return g_strdup(
		"much generated code has no name, as its JIT wrote no /tmp/perf-PID.map or jitdump");
}

char *jit_hints_count_frame(JitHints hints, JitRuntime runtime, gboolean is_named)
{
	if (!runtimes[runtime].remedy || runtime == JIT_LUA)
		runtime = JIT_UNKNOWN_RUNTIME;

	guint64 frames = ++hints[runtime].frames, unnamed = hints[runtime].unnamed += !is_named;

	if (unnamed < MIN_UNNAMED || unnamed * 100 < frames * MIN_UNNAMED_PERCENT)
		return NULL;
	return give(hints, runtime);
}

char *jit_hints_count_sample(JitHints hints, JitRuntime runtime)
{
	return ++hints[runtime].samples < MIN_SAMPLES ? NULL : give(hints, runtime);
}
