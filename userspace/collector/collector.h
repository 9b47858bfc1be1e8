/*
 * The whole sampling pipeline behind one descriptor: it starts the kernel's side, follows
 * processes, finishes and names stacks, and appends samples to a profile that the caller owns.
 * Only collector_new() and collector_finish() block. All calls come from one thread.
 */
#pragma once

#include <glib.h>

#include "base/clock.h"
#include "base/counter.h"
#include "capture/coverage.h"
#include "capture/sampling.h"
#include "capture/target.h"
#include "object/object.h"
#include "profile/profile.h"

typedef struct Collector Collector;

typedef enum {
	COLLECTOR_RECORDING, /* spends what it takes to name everything */
	/*
	 * An agent's trade: samples are taken in once a second and wait only briefly for their
	 * names, and events that have no rate of their own are sampled at bounded cost.
	 */
	COLLECTOR_CONTINUOUS,
} CollectorUse;

/* Asked when a process is new, renamed or moved, with its labels and "pid". */
typedef gboolean ProcessRule(void *context, char **labels);

typedef struct {
	Target target;
	Sampling sampling;
	CollectorUse use;
	gboolean keeps_addresses;    /* in frames, which then differ by more than their names */
	gboolean loads_every_walker; /* at the start, and not when a process needs it */
	gboolean is_live;	     /* someone watches, so Go's heaps are read at each tick */
	gsize max_memory;	     /* 0 for the default */
	char **labels;		     /* keys and values in turn, for every sample; may be NULL */
	ProcessRule *admit;
	ProcessRule *exclude; /* asked too if it has a service.name of its own, with that name */
	gboolean admit_needs_cgroups; /* so a process whose cgroups are in doubt is left out */
	/* Something that the user should hear. No message comes twice. */
	void (*notice)(void *context, const char *message);
	void *context;
} CollectorConfig;

/* Sampling has begun when this returns. `config` and `output` must outlive their use. */
Collector *collector_new(const CollectorConfig *config, Profile *output, GError **error);
void collector_free(Collector *collector);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Collector, collector_free)

/* Readable when collector_dispatch() has work, and at least once a second. */
int collector_fd(const Collector *collector);
void collector_dispatch(Collector *collector);

/* Takes in the samples that the kernel holds now, without waiting for the next wake-up. */
void collector_drain(Collector *collector);

/* Likewise, and ends a stretch of every wait that goes on, as the edge of a range needs. */
void collector_charge_waits(Collector *collector);

/*
 * A wait for a waker is not charged by that. This gives each a sample of its time so far, which
 * goes only to the profile for previews, and is charged again when it ends. Returns their time.
 */
guint64 collector_preview_waits(Collector *collector);
/* NULL drops them. */
void collector_set_previews(Collector *collector, Profile *previews);

/* Sends further samples to another profile, to which the events are added at once. */
void collector_set_output(Collector *collector, Profile *output);

/* The monotonic time before which every sample has reached its output. */
guint64 collector_settled(const Collector *collector);

/* Stops sampling. Samples that wait for rules or names still arrive through dispatching. */
void collector_stop(Collector *collector);
/* Delivers the waiting samples now, with the frames and names that are known. */
void collector_hurry(Collector *collector);
/* Stops sampling and waits until all that is left has been delivered. */
void collector_finish(Collector *collector);

/*
 * Also samples the target's CPU time at `hz`, into a profile of its own, which leaves the main
 * output as it would have been. Returns an id, or 0. Wait for collector_settled() before ending it.
 */
guint collector_boost(Collector *collector, guint hz, Profile *output, GError **error);
void collector_end_boost(Collector *collector, guint id);

Clocks *collector_clocks(const Collector *collector);
Objects *collector_objects(const Collector *collector);
/* Gives back the memory of names: those from files, and those that runtimes gave. */
void collector_shed_names(Collector *collector);
/* Forgets the processes that have not just run. One that runs again is read from /proc. */
void collector_shed_processes(Collector *collector);

/* For the main output, taken = delivered + waiting + the sum of `lost`. */
typedef struct {
	guint64 taken, delivered, waiting;
	guint64 with_user_stack; /* of those delivered: not kernel threads, exec or exit */
	guint64 whole;		 /* of those with a user stack */
	guint64 walked_in_kernel;
	guint64 bpf_nanoseconds; /* which the kernel charges to the sampled tasks */
	guint64 bpf_samples;	 /* that took them; a gauge delivers snapshots in their place */
	Counters lost;		 /* samples that are not in the output, by cause */
	Counters truncated;	 /* stacks that are not whole, by cause */
	Counters unnamed;	 /* frames and files that went without names, by cause */
	Counters overload;	 /* work that was shed or redone, by cause */
	guint64 map_bytes;	 /* the size of the BPF maps */
	guint processes, kernel_processes, rule_chunks;
	Coverage coverage;
	const char *problem; /* NULL, or why nothing can be sampled now */
	guint64 idle;	     /* waits of Go's idle threads: taken, and neither delivered nor lost */
} CollectorStats;

/* Valid until the next call on the collector. */
const CollectorStats *collector_stats(Collector *collector);
