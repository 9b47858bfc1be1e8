/* The kernel's side of sampling, as one object: the sources, their ring, and process events. */
#pragma once

#include "bpf/shared.h"
#include "capture/coverage.h"
#include "capture/rule_cache.h"
#include "capture/sideband.h"
#include "capture/source.h"

typedef struct Capture Capture;

typedef struct {
	const Target *target;
	const Sampling *sampling;
	gboolean continuous;
	gsize budget;
	int ring_epoll, events_epoll; /* woken for urgent records, and for process events */
	guint64 token;
	void (*on_record)(void *context, const void *record, gsize size);
	void *context;
	/* Something that the user should hear. May be NULL. */
	void (*notice)(void *context, const char *message);
	void *notice_context;
} CaptureConfig;

/* Checks the host and the target, and starts sampling. */
Capture *capture_new(const CaptureConfig *config, GError **error);
void capture_free(Capture *capture);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Capture, capture_free)

/* The configured sources have the ids below this. Boosts have the rest. */
guint capture_source_count(const Capture *capture);
gboolean capture_is_boost(const Capture *capture, guint source);
/* NULL if no source has this id. */
const Event *capture_event(const Capture *capture, guint source);
Source *capture_source(const Capture *capture, guint source);

/* Whether some event's samples come as fast as the target causes it. */
gboolean capture_is_unbounded(const Capture *capture);

/* Adds a source of CPU time. Returns its id, or 0. */
guint capture_boost(Capture *capture, guint hz, GError **error);
void capture_end_boost(Capture *capture, guint source);

/* Hands the waiting records to `on_record`. FALSE if it stopped early, as more kept coming. */
gboolean capture_drain(Capture *capture);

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

/* The sum over CPUs and the configured sources. */
struct tally capture_tally(const Capture *capture);
/* As it was within the last few seconds. Final once the ring is drained after capture_stop(). */
Coverage capture_coverage(const Capture *capture);

Sideband *capture_sideband(const Capture *capture);
RuleCache *capture_rules(const Capture *capture);
Programs *capture_programs(const Capture *capture);
