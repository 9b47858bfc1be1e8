/* A perf event on the whole scope, with a program attached, and the counters that it reads. */
#pragma once

#include "capture/event_spec.h"
#include "capture/programs.h"
#include "capture/scope.h"

typedef struct Sampler Sampler;

/*
 * Fires once in `period` events, or if that is 0, `hz` times a second. `counters` holds EventSpecs.
 * Both specs must outlive it. Opens nothing yet, but fails if the host lacks the event.
 */
Sampler *sampler_new(const EventSpec *spec, guint64 period, guint hz, const GPtrArray *counters,
		     GError **error);
void sampler_free(Sampler *sampler);

/* Before the start: makes a timer's period vary, as capture/dither.h describes. */
void sampler_vary_period(Sampler *sampler);
/* Changes the periods that are due. Returns the time until the next call, or 0 if none is needed.
 */
guint64 sampler_dither(Sampler *sampler);

/* Starts, or starts again on a scope that has changed. */
gboolean sampler_start(Sampler *sampler, struct bpf_object *object, const char *program,
		       Scope *scope, GError **error);
void sampler_stop(Sampler *sampler);

guint sampler_precise(const Sampler *sampler);
/* The sums over the scope, as they are now or were when it stopped. */
struct reading sampler_totals(Sampler *sampler);
/* A sample's weight, with its share of the time when the event had no counter. */
guint64 sampler_scale(Sampler *sampler, guint64 time, guint64 weight);
