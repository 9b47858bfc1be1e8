/* The probes and functions at which each kind of allocator shows what it does. */
#pragma once

#include "bpf/memory_types.h"
#include "capture/allocators.h"
#include "capture/event_spec.h"

typedef struct {
	const char *name;
	enum site_role role;
	/* Which of the probe's or function's arguments the role takes, as digits. */
	const char *arguments;
} ProbePoint;

/* `arguments` are a USDT probe's, or NULL for a function. FALSE if they cannot be read. */
gboolean probe_point_describe(const ProbePoint *point, const char *arguments,
			      struct memory_site *site);
/* Whether blocks end there. */
gboolean probe_point_is_end(const ProbePoint *point);

typedef struct {
	const char *scope;	  /* the provider of probes, or a prefix of functions' names */
	const char *marker;	  /* a file without this probe or function is passed over */
	const ProbePoint *points; /* up to one without a name */
} ProbeFamily;

typedef struct {
	AllocatorMethod shown;
	EventKind kind;
	ProbeFamily families[6]; /* up to one without a marker */
} ProbeMethod;

extern const ProbeMethod by_probes, by_calls, by_tlabs, by_buckets;
