/* A process's labels, and whether the user wants it sampled. */
#pragma once

#include "base/clock.h"
#include "collector/collector.h"
#include "process/process.h"

/* It never changes, so a sample keeps the labels of its own moment. */
typedef struct {
	guint64 serial; /* no other has it */
	GStrv pairs;	/* keys and values in turn */
	char name[16];
} ProcessLabels;

ProcessLabels *process_labels_ref(ProcessLabels *labels);
void process_labels_unref(ProcessLabels *labels);

typedef enum {
	ADMISSION_UNKNOWN, /* its cgroups are in doubt, so the rules cannot be applied */
	ADMISSION_NO,
	ADMISSION_YES,
} Admission;

/* It starts as zeroes. */
typedef struct {
	ProcessLabels *labels; /* NULL before its first sample */
	Admission admission;
	gboolean has_moved; /* to another cgroup, since its last sample */
	/* What the labels were made from. */
	guint64 cgroup;
	char name[16];	 /* with the bytes that the kernel leaves after its end */
	char *cgroups;	 /* the text of /proc/PID/cgroup, as a GRefString; or NULL */
	char *left;	 /* likewise for those that it has left, until `cgroups` is confirmed */
	guint64 read_at; /* when /proc gave its cgroups, until a later sample has confirmed them */
	char *own_service; /* the name that the process gives itself, or NULL */
	gboolean had_executable;
} Identity;

void identity_clear(Identity *identity);

typedef struct Identities Identities;

/* Both must outlive it. */
Identities *identities_new(const CollectorConfig *config, const Clocks *clocks);
void identities_free(Identities *identities);

/* Brings a process's identity up to date with a sample. */
void identities_update(Identities *identities, Identity *identity, const Process *process,
		       const struct sample_record *record);

/* After that, gives it the name that it calls itself, which may be NULL, as its `service`. */
void identities_rename(Identities *identities, Identity *identity, const Process *process,
		       const char *service);

/* Whether the rules admit a process that has had no sample, as /proc shows it now. */
gboolean identities_admit_now(Identities *identities, const Process *process);

/*
 * New labels for a process with these cgroups, or NULL if the rules leave it out. `service` is the
 * name that it calls itself, or NULL. The identity that its samples have is left alone.
 */
ProcessLabels *identities_label_now(Identities *identities, const Process *process,
				    const char *cgroups, const char *service);
