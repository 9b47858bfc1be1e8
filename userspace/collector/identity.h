/* A process's labels, and whether the user wants it sampled. */
#pragma once

#include "base/clock.h"
#include "process/process.h"

typedef struct Identities Identities;

/* `labels` are added to every process's. `admit` may be NULL. */
Identities *identities_new(const Clocks *clocks, char **labels,
			   gboolean (*admit)(void *context, char **labels), void *context);
void identities_free(Identities *identities);

typedef struct {
	guint64 serial; /* no other list of labels has it */
	GStrv labels;	/* keys and values in turn */
	gboolean is_admitted;
	gboolean has_moved; /* to another cgroup, since its last sample */
	/* What the labels were made from. */
	guint64 cgroup;
	guint64 read_at; /* when /proc gave its cgroups, until a later sample has confirmed them */
	gboolean had_executable;
	char name[16];
} Identity;

/* Brings a process's identity up to date with a sample. It belongs to the process. */
const Identity *identities_update(Identities *identities, Process *process,
				  const struct sample_record *record);

/* That of a process that has been sampled, or NULL. */
const Identity *identity_of(const Process *process);
