/* Loads the BPF object, once for each source, with the maps that all of them share. */
#pragma once

#include <glib.h>

#include "bpf/event_types.h"

struct bpf_object;

typedef struct Programs Programs;

typedef struct {
	guint32 ring_bytes;
	guint32 processes, chunks, arena_blocks;
	guint32 family_blocks;
	guint32 spare_slots; /* for probes that overlap; 0 if there are no probes */
} MapSizes;

/* Sizes that suit this many CPUs and samples a second on each, within a memory budget. */
MapSizes programs_choose_sizes(guint cpus, guint hz, gsize budget);

/* Loads nothing yet. */
Programs *programs_new(MapSizes sizes);
void programs_free(Programs *programs);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Programs, programs_free)

/* What one source needs of the object. */
typedef struct {
	const char *programs;		   /* names, each followed by a space */
	const char *maps;		   /* those that are not shared, likewise */
	const struct bpf_object *waits_of; /* whose table of waits it shares, or NULL */
	struct source_settings settings;
} ProgramSet;

/* The object for one source, which `programs` owns. It is loaded at the first call. */
struct bpf_object *programs_load(Programs *programs, const ProgramSet *program_set, guint source,
				 GError **error);

/* See capture_add_walkers(). */
void programs_add_walkers(Programs *programs, guint32 runtimes);
/* A new message if the kernel has refused a load with more walkers since the last call; or NULL. */
char *programs_take_refusal(Programs *programs);
/* Empties the table of known programs if it is full. Those that still run come back. */
void programs_tidy(Programs *programs);

/* The descriptor of a shared map, once a program has been loaded. */
int programs_map(const Programs *programs, const char *name);
MapSizes programs_sizes(const Programs *programs);

/* The kernel memory that the maps take. */
guint64 programs_map_bytes(const Programs *programs);
