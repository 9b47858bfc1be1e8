/*
 * The kernel's side of sampling, as one object: the sources, their ring, process events, and the
 * tables that the walker reads. The collector knows the kernel by this header alone, so a test can
 * put a script in its place.
 */
#pragma once

#include "base/stall_guard.h"
#include "bpf/event_types.h"
#include "capture/coverage.h"
#include "capture/heap_source.h"
#include "capture/method_probe.h"
#include "capture/sampling.h"
#include "capture/target.h"
#include "process/event.h"
#include "process/process.h"
#include "profile/profile.h"
#include "unwind/rule_chunk.h"

typedef struct Capture Capture;

typedef struct {
	const Target *target;
	const Sampling *sampling;
	gboolean continuous;
	gsize budget;
	int ring_epoll, events_epoll; /* woken for urgent records, and for process events */
	guint64 token;
	/* Something that the user should hear. May be NULL. */
	void (*notice)(void *context, const char *message);
	void *notice_context;
} CaptureConfig;

/* Checks the host and the target. Process events are kept from now on. */
Capture *capture_new(const CaptureConfig *config, GError **error);
void capture_free(Capture *capture);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Capture, capture_free)

/* The ids of the processes that the target has now, as pid_t. A command has none yet. */
GArray *capture_processes(const Capture *capture);
/*
 * Takes a set of runtimes, with a bit for each kind. Their walkers are in the program when sampling
 * starts or, if it has started, a little later: the kernel verifies it anew in the background.
 */
void capture_add_walkers(Capture *capture, guint32 runtimes);
/* Loads the programs, after which the kernel can be told of processes. */
gboolean capture_load(Capture *capture, GError **error);
/* Starts sampling. All else that follows must come after it. */
gboolean capture_start(Capture *capture, GError **error);

/* The configured sources have the ids below this. Boosts have the rest. */
guint capture_source_count(const Capture *capture);
gboolean capture_is_boost(const Capture *capture, guint source);
/* NULL if no source has this id. */
const Event *capture_event(const Capture *capture, guint source);

typedef struct {
	gboolean is_wait;    /* its samples are the beginnings of waits */
	gboolean has_hooks;  /* their kernel stacks begin in the code that called our program */
	gboolean has_wakers; /* the next source's samples are of whoever ends these waits */
	gboolean is_waker;
	gboolean is_gauge;    /* its samples go in live sets */
	gboolean is_resident; /* its samples are pages, which no record reports the end of */
	gboolean is_of_allocators;
	gboolean sees_java, misses_new; /* known once it has started */
} SourceTraits;

SourceTraits capture_traits(const Capture *capture, guint source);
/* A sample's weight, with its share of the time when its event had no counter. */
guint64 capture_weigh(const Capture *capture, const struct sample_record *record);

/* Whether some event's samples come as fast as the target causes it. */
gboolean capture_is_unbounded(const Capture *capture);

/* Adds a source of CPU time. Returns its id, or 0. */
guint capture_boost(Capture *capture, guint hz, GError **error);
void capture_end_boost(Capture *capture, guint source);

typedef void RecordTaker(void *context, const void *record, gsize size);

/* Hands over the waiting records. FALSE if it stopped early, as more kept coming. */
gboolean capture_drain(Capture *capture, RecordTaker *take, void *context);

/* Hands over the process events up to `now`, a time that was read before this call, in order. */
void capture_read_events(Capture *capture, guint64 now,
			 void (*apply)(void *context, const ProcessEvent *event), void *context);
/* Whether any are unread. It takes no system call. */
gboolean capture_has_events(const Capture *capture);
/* Whether they have come fast enough, since the last call, to be read more often. */
gboolean capture_events_were_crowded(Capture *capture);

/* Gets a sample that is ready for userspace's walk. FALSE leaves the rest for the next time. */
typedef gboolean (*WaitTaker)(void *context, const struct sample_record *record, gsize size);

/* Takes the stacks of a source's old waits, and of long ones that sampling passed over. */
void capture_find_waits(Capture *capture, guint source, StallGuard *guard, WaitTaker take,
			void *context);
gboolean capture_wait_is_open(const Capture *capture, guint source, const struct wait_id *wait);

/* The kernel's table of processes, which has room for so many. */
guint capture_process_room(const Capture *capture);
gboolean capture_put_process(Capture *capture, pid_t pid, const struct process_entry *entry);
void capture_remove_process(Capture *capture, pid_t pid);

/* The rule at a file offset, or NULL if its chunk is not there. Valid until the next addition. */
const struct unwind_rule *capture_find_rule(const Capture *capture, guint32 object, guint64 offset);
/* A chunk that is NULL has RULE_NONE throughout. */
void capture_add_rules(Capture *capture, guint32 object, guint32 number, const RuleChunk *chunk);

/* See method_probe_new(). */
MethodProbe *capture_probe_methods(const Capture *capture, pid_t pid, const char *library,
				   const UsdtSite *site, GError **error);

/* After ANSWER_READY, and no other, the caller owns `found->sites`. */
Answer capture_find_heap_sites(const Capture *capture, const Process *process, HeapSites *found);
/* As prober_add(), prober_remove() and process_probes_state(). */
ProcessProbes *capture_probe_process(Capture *capture, pid_t pid, pid_t thread, GArray *sites);
void capture_unprobe_process(Capture *capture, ProcessProbes *probes);
ProbesState capture_probes_state(const ProcessProbes *probes);
/* Says that a process gives `alloc` and `heap` in this way, for the summary. */
void capture_note_heap_source(Capture *capture, HeapSource kind);

/* Readable when the cgroup may have been made anew, or timers are due to get other periods. */
int capture_cgroup_fd(const Capture *capture);
void capture_follow_cgroup(Capture *capture, guint64 now);
/* At each tick: follows CPUs as they come and go, and tells of a throttled or silent event. */
void capture_tidy(Capture *capture, guint64 now);
/* Call it when a process has forked. */
void capture_note_fork(Capture *capture);
/* NULL, or why nothing is being sampled. */
const char *capture_problem(const Capture *capture);

void capture_stop(Capture *capture);
/* After that, and the last capture_note_heap_source(): says where `alloc` and `heap` came from. */
void capture_finish_heaps(Capture *capture);

/* The sum over CPUs and the configured sources. */
struct tally capture_tally(const Capture *capture);
/* As it was within the last few seconds. Final once the ring is drained after capture_stop(). */
Coverage capture_coverage(const Capture *capture);

typedef struct {
	guint64 map_bytes, rule_evictions;
	guint rule_chunks;
} CaptureUsage;

CaptureUsage capture_usage(const Capture *capture);
