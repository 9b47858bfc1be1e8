#include "jit/hint.h"

#include <string.h>

#define MIN_UNNAMED 50
#define MIN_UNNAMED_PERCENT 20

static const struct {
	const char *files[3]; /* patterns */
	const char *name, *remedy;
} runtimes[] = {
	[JIT_UNKNOWN_RUNTIME] = {{NULL}, "a JIT", "have it write /tmp/perf-PID.map or a jitdump"},
	[JIT_HOTSPOT] =
		{{"libjvm.so*"},
		 "Java",
		 "run it with -XX:+PreserveFramePointer -agentpath:PATH/libsmolder-jvmti.so, or run `jcmd PID Compiler.perfmap`"},
	[JIT_NODE] = {{"node", "nodejs", "libnode.so*"},
		      "Node",
		      "run it with --perf-basic-prof --interpreted-frames-native-stack"},
	[JIT_DENO] = {{"deno"}, "Deno", "run it with --v8-flags=--perf-basic-prof"},
	[JIT_DOTNET] = {{"libcoreclr.so"}, ".NET", "run it with DOTNET_PerfMapEnabled=1"},
	[JIT_PYTHON] = {{"python*", "libpython*"}, "Python", "run it with -X perf"},
	[JIT_BEAM] = {{"beam.smp"}, "Erlang", "run it with +JPperf true"},
	[JIT_LUAJIT] = {{"luajit*", "libluajit*"}, "LuaJIT", "build it with LUAJIT_USE_PERFTOOLS"},
	[JIT_WASMTIME] = {{"wasmtime"}, "Wasmtime", "run it with --profile=perfmap"},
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

char *jit_hints_count(JitHints hints, JitRuntime runtime, gboolean is_named)
{
	guint64 frames = ++hints[runtime].frames, unnamed = hints[runtime].unnamed += !is_named;

	if (hints[runtime].is_given || unnamed < MIN_UNNAMED ||
	    unnamed * 100 < frames * MIN_UNNAMED_PERCENT)
		return NULL;
	hints[runtime].is_given = TRUE;
	return g_strdup_printf("much of the code that %s generated has no name: %s",
			       runtimes[runtime].name, runtimes[runtime].remedy);
}
