#include "capture/allocator_points.h"

#include <sys/mman.h>

#include "base/machine.h"
#include "capture/probe_arguments.h"

/* Where a function has its first four arguments. */
#define CALL_ARGUMENTS 4
static const char *const call_arguments = HOST_MACHINE == EM_X86_64 ? "8@%rdi 8@%rsi 8@%rdx 8@%rcx"
					  : HOST_MACHINE == EM_AARCH64 ? "8@x0 8@x1 8@x2 8@x3"
								       : "8@3 8@4 8@5 8@6";

gboolean probe_point_describe(const ProbePoint *point, const char *arguments,
			      struct memory_site *site)
{
	struct probe_argument all[CALL_ARGUMENTS];
	guint count = strlen(point->arguments);

	*site = (struct memory_site){.role = point->role, .reserves_flag = MAP_NORESERVE};
	if (!probe_arguments_parse(arguments ?: call_arguments, HOST_MACHINE, all,
				   arguments ? count : CALL_ARGUMENTS))
		return FALSE;
	for (guint i = 0; i < SITE_ARGUMENTS; i++)
		site->arguments[i] = i < count ? all[point->arguments[i] - '0']
					       : (struct probe_argument){.word = -1};
	return TRUE;
}

gboolean probe_point_is_end(const ProbePoint *point)
{
	return point->role >= SITE_FREED && point->role <= SITE_FREE_CALL;
}

static const ProbePoint sampler_probes[] = {
	{"alloc", SITE_SAMPLED, "012"},
	{"free", SITE_FREED, "0"},
	{"mmap", SITE_MAPPED, "01"},
	{"munmap", SITE_UNMAPPED, "01"},
	{0},
};

/* Datadog's sampler has the same probes under a provider of its own. */
const ProbeMethod by_probes = {
	{.description = "the otel_memory probes of a sampler in the process"},
	EVENT_KIND_USDT,
	{{"otel_memory", "alloc", sampler_probes}, {"ddheap", "alloc", sampler_probes}},
};

#define NOTHROW "RKSt9nothrow_t"
#define ALIGNED "St11align_val_t"
/* For an object and for an array. */
#define NEW(arguments, role) \
	{"_Znwm" arguments, role, "0"}, \
	{ \
		"_Znam" arguments, role, "0" \
	}
#define DELETE(arguments) \
	{"_ZdlPv" arguments, SITE_FREE_CALL, "0"}, \
	{ \
		"_ZdaPv" arguments, SITE_FREE_CALL, "0" \
	}

static const ProbePoint malloc_calls[] = {
	{"malloc", SITE_MALLOC, "0"},
	{"free", SITE_FREE_CALL, "0"},
	{"calloc", SITE_CALLOC, "01"},
	{"realloc", SITE_REALLOC, "10"},
	{"posix_memalign", SITE_POSIX_MEMALIGN, "20"},
	{"aligned_alloc", SITE_MALLOC, "1"},
	{"memalign", SITE_MALLOC, "1"},
	{"valloc", SITE_MALLOC, "0"},
	{"mmap", SITE_MMAP, "123"},
	{"munmap", SITE_UNMAPPED, "01"},
	{"mallocx", SITE_MALLOC, "0"},
	{"rallocx", SITE_REALLOC, "10"},
	{"dallocx", SITE_FREE_CALL, "0"},
	{"sdallocx", SITE_FREE_CALL, "0"},
	NEW("", SITE_NEW),
	NEW(ALIGNED, SITE_NEW),
	NEW(NOTHROW, SITE_MALLOC),
	NEW(ALIGNED NOTHROW, SITE_MALLOC),
	DELETE(""),
	DELETE("m"),
	DELETE(ALIGNED),
	DELETE("m" ALIGNED),
	DELETE(NOTHROW),
	DELETE(ALIGNED NOTHROW),
	{0},
};

static const ProbePoint mimalloc_calls[] = {
	{"malloc", SITE_MALLOC, "0"},	       {"zalloc", SITE_MALLOC, "0"},
	{"calloc", SITE_CALLOC, "01"},	       {"realloc", SITE_REALLOC, "10"},
	{"reallocarray", SITE_REALLOC, "201"}, {"malloc_aligned", SITE_MALLOC, "0"},
	{"zalloc_aligned", SITE_MALLOC, "0"},  {"realloc_aligned", SITE_REALLOC, "10"},
	{"free", SITE_FREE_CALL, "0"},	       {0},
};

/* Programs that have jemalloc built in give it a prefix: Redis the first, and Rust the second. */
const ProbeMethod by_calls = {
	{.description = "uprobes on every call of the allocator", .probes_calls = TRUE},
	EVENT_KIND_UPROBE,
	{{"", "malloc", malloc_calls},
	 {"je_", "malloc", malloc_calls},
	 {"_rjem_", "malloc", malloc_calls},
	 {"mi_", "free", mimalloc_calls}},
};

#define NEW_TLAB "_ZN11AllocTracer27send_allocation_in_new_tlabEP5Klass"
#define OUTSIDE_TLAB "_ZN11AllocTracer28send_allocation_outside_tlabEP5Klass"

/* An object that needs a new buffer stands for all of that buffer. The types vary by version. */
static const ProbePoint tlab_hooks[] = {
	{NEW_TLAB "PP12HeapWordImplmmP10JavaThread", SITE_NEW_OBJECT, "02"},
	{NEW_TLAB "PP12HeapWordImplmmP6Thread", SITE_NEW_OBJECT, "02"},
	{NEW_TLAB "P8HeapWordmmP6Thread", SITE_NEW_OBJECT, "02"},
	{OUTSIDE_TLAB "PP12HeapWordImplmP10JavaThread", SITE_NEW_OBJECT, "02"},
	{OUTSIDE_TLAB "PP12HeapWordImplmP6Thread", SITE_NEW_OBJECT, "02"},
	{OUTSIDE_TLAB "P8HeapWordmP6Thread", SITE_NEW_OBJECT, "02"},
	{0},
};

const ProbeMethod by_tlabs = {
	{.description = "HotSpot's hooks for its allocation buffers", .sees_java = TRUE},
	EVENT_KIND_UPROBE,
	{{"", "JNI_CreateJavaVM", tlab_hooks}},
};

/* The collector reads it: see collector/go_heaps.h. */
const ProbeMethod by_buckets = {
	{.description = "Go's own heap profile", .has_no_probes = TRUE},
	EVENT_KIND_UPROBE,
	{{"", "runtime.mallocgc", (const ProbePoint[]){{0}}}},
};
