/* Puts probes where the target's processes allocate: the source of `alloc` and `heap`. */
#pragma once

#include "capture/hooks.h"
#include "capture/scope.h"

typedef struct {
	const char *event;
	gboolean wants_frees;
	gboolean may_probe_calls; /* which slows a process many times more than the rest */
	const char *program;	  /* a command's; may be NULL */
} AllocatorRequest;

/* Where the samples come from. */
typedef struct {
	const char *description;
	gboolean sees_java, has_no_probes, probes_calls;
	gboolean misses_new; /* an allocator has a C++ new that could not be probed */
} AllocatorMethod;

gboolean allocators_attach(const AllocatorRequest *request, const Scope *scope, Hooks *hooks,
			   AllocatorMethod *method, GError **error);
