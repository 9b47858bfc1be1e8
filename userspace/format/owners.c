#include "format/owners.h"

#include <string.h>

#include "base/huge.h"
#include "base/prefixes.h"
#include "profile/parking.h"

/* What is known of a node from the frames down to it. 0 is no such frame. */
typedef struct {
	guint32 user;	 /* the innermost frame outside the kernel */
	guint32 caller;	 /* the innermost outside the kernel and the system's libraries */
	guint32 program; /* the innermost that is the program's own */
	guint32 served;	 /* the innermost outside a runtime's binary, if a script led there */
} Lineage;

static const char *const system_libraries[] = {
	"libc.so",    "libc-2.",    "libc.musl", "ld-musl",   "ld-linux",  "ld-2.",    "ld64.so",
	"libpthread", "librt.",	    "librt-",	 "libstdc++", "libc++",	   "libgcc_s", "libgomp",
	"[vdso]",     "libjava.so", "libjli.so", "libnio.so", "libnet.so", NULL};

/* Standard libraries that are inlined or linked into the program: C, C++, Rust and Go. */
static const char *const native_prefixes[] = {
	"__",	    "_IO_",   "pthread_", "futex_",   "lll_",	      "std::",	   "core::",
	"alloc::",  "<std::", "<core::",  "<alloc::", "runtime.",     "runtime/",  "internal/",
	"syscall.", "sync.",  "time.",	  "os.",      "net.",	      "io.",	   "bufio.",
	"net/",	    "os/",    "io/",	  "crypto/",  "database/sql", "encoding/", "fmt.",
	"log.",	    "log/",   NULL};
static const char *const native_names[] = {
	"accept",      "accept4",    "calloc",	  "clock_nanosleep", "connect",
	"epoll_pwait", "epoll_wait", "fdatasync", "fsync",	     "malloc",
	"nanosleep",   "poll",	     "ppoll",	  "pread64",	     "pwrite64",
	"read",	       "realloc",    "recv",	  "recvfrom",	     "recvmsg",
	"select",      "send",	     "sendmsg",	  "sendto",	     "sleep",
	"syscall",     "usleep",     "wait4",	  "waitpid",	     "write",
	NULL};
/* Allocators, and the samplers in front of them. */
static const char *const allocator_libraries[] = {"libjemalloc", "libtcmalloc", "libmimalloc",
						  "libsmolder-heap", NULL};
static const char *const allocator_prefixes[] = {"operator new",
						 "posix_memalign",
						 "aligned_alloc",
						 "memalign",
						 "reallocarray",
						 "je_",
						 "_rjem_",
						 "tc_new",
						 "tc_malloc",
						 "tcmalloc::",
						 "mi_malloc",
						 "mi_zalloc",
						 "mi_calloc",
						 "mi_realloc",
						 "mi_new",
						 "<mimalloc::",
						 "<tikv_jemallocator::",
						 "dd_probe_alloc",
						 "dd_allocation_",
						 "<libdd_profiling_heap",
						 NULL};
static const char *const dotnet_prefixes[] = {
	"System.", "Microsoft.AspNetCore.", "Microsoft.Extensions.", "Interop::", "Interop+", NULL};
static const char *const java_prefixes[] = {"java.", "javax.", "jdk.", "sun.", NULL};

static gboolean is_python_library(const char *file)
{
	return g_str_has_prefix(file, "<frozen ") ||
	       ((strstr(file, "/lib/python3") || strstr(file, "/lib64/python3")) &&
		!strstr(file, "-packages/"));
}

/* A method in C has no file. */
static gboolean is_ruby_library(const char *file)
{
	return !*file || g_str_has_prefix(file, "<internal:") ||
	       (strstr(file, "/lib/ruby/") && !strstr(file, "/gems/"));
}

static gboolean is_programs_own(const TreeFunction *function)
{
	switch (function->kind) {
	case FRAME_KERNEL:
	case FRAME_MARKER:
	case KIND_PROCESS:
		return FALSE;
	case FRAME_NATIVE:
		return !function->is_runtime && !is_python_library(function->place) &&
		       !has_any_prefix(function->name, native_prefixes) &&
		       !has_any_prefix(function->name, allocator_prefixes) &&
		       !has_any_prefix(path_name(function->place), allocator_libraries) &&
		       !g_strv_contains(native_names, function->name);
	case FRAME_PYTHON:
		return !is_python_library(function->place);
	case FRAME_RUBY:
		return !is_ruby_library(function->place);
	case FRAME_JAVA:
		return !has_any_prefix(function->name, java_prefixes);
	case FRAME_DOTNET:
		return !has_any_prefix(function->name, dotnet_prefixes);
	case FRAME_JAVASCRIPT:
		return !g_str_has_prefix(function->place, "node:");
	default:
		return !function->is_runtime;
	}
}

static gboolean is_parking(const TreeFunction *function)
{
	return function->kind == FRAME_MARKER && g_str_has_prefix(function->name, PARKED_PREFIX);
}

/* Whether all of an event's stacks end in the same few places. */
static gboolean is_hooked(const Event *event)
{
	static const char *const types[] = {"off_cpu", "wakeup", "alloc", "heap", "rss", NULL};

	return g_strv_contains(types, event->type) || g_str_has_prefix(event->type, "tracepoint");
}

guint32 *call_tree_owners(const CallTree *tree, const Event *event)
{
	gboolean hooked = is_hooked(event), is_wall = g_str_equal(event->type, "wall");
	g_autofree gboolean *is_own = g_new0(gboolean, tree->function_count);
	g_autofree gboolean *is_system = g_new0(gboolean, tree->function_count);
	g_autofree Lineage *lineages = g_new0(Lineage, tree->node_count); /* by depth */
	guint32 *owners = huge_new0(guint32, tree->node_count);

	for (guint32 i = 0; (hooked || is_wall) && i < tree->function_count; i++) {
		is_system[i] =
			has_any_prefix(path_name(tree->functions[i].place), system_libraries) &&
			tree->functions[i].kind == FRAME_NATIVE;
		is_own[i] = !is_system[i] && is_programs_own(&tree->functions[i]);
	}
	for (guint32 i = 1; i < tree->node_count; i++) {
		const TreeNode *node = &tree->nodes[i];
		const TreeFunction *function = &tree->functions[node->function];
		Lineage lineage = lineages[node->depth - 1];
		gboolean is_kernel = function->kind == FRAME_KERNEL;

		if (!is_kernel && function->kind != KIND_PROCESS && function->kind != FRAME_MARKER)
			lineage.user = i;
		if (lineage.user == i && !is_system[node->function])
			lineage.caller = i;
		if (is_own[node->function])
			lineage.program = i;
		if (!function->is_runtime &&
		    (lineage.served || frame_kind_is_language(function->kind)))
			lineage.served = i;
		lineages[node->depth] = lineage;
		if (hooked || (is_wall && (is_kernel || is_parking(function))))
			owners[i] = lineage.program ?: lineage.caller ?: lineage.user ?: i;
		else
			owners[i] = lineage.served ?: i;
	}
	return owners;
}
