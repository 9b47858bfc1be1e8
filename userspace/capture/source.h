/* One stream of samples: an event, on the whole scope, with its BPF programs attached. */
#pragma once

#include "capture/allocators.h"
#include "capture/event_spec.h"
#include "capture/heap_source.h"
#include "capture/sampling.h"
#include "capture/waits.h"
#include "profile/profile.h"

typedef struct Source Source;

typedef struct {
	const Sampling *sampling; /* with a rate that the kernel allows */
	guint64 least_interval;	  /* between a timer's samples, in nanoseconds */
	gboolean continuous;
	gboolean follows_tasks; /* the events' cgroup may hold tasks that are not the target's */
	const char *program;	/* a command's, or NULL */
} SourceConfig;

/* Opens nothing yet. For `wall` it gives the waits; source_new_on_cpu() gives the rest. */
Source *source_new(const char *name, const SourceConfig *config, GError **error);
Source *source_new_on_cpu(const Source *wall, const SourceConfig *config);
/* The other half of `wakeup`: samples of whoever ends its waits. It must start after that. */
Source *source_new_of_wakers(const Source *wakeup, const SourceConfig *config);
void source_free(Source *source);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Source, source_free)

/* Loads its program, which source_start() otherwise does. */
gboolean source_load(Source *source, guint id, Programs *programs, Scope *scope, GError **error);
/* Starts sampling, or starts again on a scope that has changed. Records will carry `id`. */
gboolean source_start(Source *source, guint id, Programs *programs, Scope *scope, GError **error);
void source_stop(Source *source);
/* The slow rest of stopping, for when no source takes samples any more. */
void source_detach(Source *source);

const Event *source_event(const Source *source);
EventKind source_kind(const Source *source);
/* The most samples that it takes in a second on one CPU, or 0 if there is no bound. */
guint source_rate(const Source *source);
const AllocatorMethod *source_allocator_method(const Source *source);
const Hooks *source_hooks(const Source *source);
void source_note_heap_source(Source *source, HeapSource kind);
gboolean source_takes_wakers(const Source *source);
/* NULL unless its samples are the beginnings of waits. */
Waits *source_waits(const Source *source);

/* Whether its samples stand for all CPU time, and if so the period. Otherwise 0. */
guint64 source_cpu_period(const Source *source);
/* As sampler_dither(). */
guint64 source_dither(Source *source);
/* The BPF object, once it has started. */
struct bpf_object *source_object(const Source *source);

/* What a sample weighs, if the event has had to share a counter. */
guint64 source_scale(Source *source, guint64 time, guint64 weight);
/* Adds what became of its samples, over all CPUs. It must have started. */
void source_add_tally(const Source *source, struct tally *sum);
/* A new message that says where samples of memory came from, and at what cost; or NULL. */
char *source_describe(const Source *source);
/* A new message for a source that has given no samples; NULL if that needs no explaining. */
char *source_explain_silence(Source *source);
