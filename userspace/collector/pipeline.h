/*
 * What happens to each record: it is matched to its process, its walk is finished, and it is named
 * and delivered. A sample that must wait for the worker is queued, within bounds of time and
 * memory.
 */
#pragma once

#include "capture/capture.h"
#include "collector/causes.h"
#include "collector/collector.h"
#include "collector/delivery.h"

typedef struct Pipeline Pipeline;

/* Checks the configuration. All that it is given must outlive it. */
Pipeline *pipeline_new(const CollectorConfig *config, gsize budget, Objects *objects,
		       Clocks *clocks, GError **error);
void pipeline_free(Pipeline *pipeline);

/* Must come before all that follows. */
gboolean pipeline_start(Pipeline *pipeline, Capture *capture, GError **error);
JitFrames *pipeline_jit(const Pipeline *pipeline);

/* See delivery_set_output(). */
void pipeline_set_output(Pipeline *pipeline, guint source, Profile *profile);

/* Applies the process events up to now, and returns that time. */
guint64 pipeline_sync(Pipeline *pipeline);
/* Takes one record from the ring. `context` is the pipeline. */
void pipeline_take(void *context, const void *record, gsize size);

/* Asks for the names of the samples that have been walked since it was last called. */
void pipeline_ask_names(Pipeline *pipeline);
/* Each tries its waiting samples again. */
void pipeline_resume_walks(Pipeline *pipeline);
void pipeline_resume_names(Pipeline *pipeline);
/* Delivers all of them as they are. */
void pipeline_hurry(Pipeline *pipeline);

/* The time of the oldest waiting sample, or `drained` if that is earlier. */
guint64 pipeline_settled(const Pipeline *pipeline, guint64 drained);
void pipeline_tidy(Pipeline *pipeline, guint64 drained);
/* Forgets idle processes, to save memory. */
void pipeline_shed(Pipeline *pipeline);
/* Finds waits that have no stack yet, and delivers the time of the long ones so far. */
void pipeline_sweep(Pipeline *pipeline);
/* Sampling stopped at `time`, and the ring has been drained. */
void pipeline_stop(Pipeline *pipeline, guint64 time);

/* Of the configured sources' samples, but for `strain`. */
typedef struct {
	DeliveryCounts delivery;
	guint64 excluded, unended;
	guint64 found; /* waits that did not come through the ring */
	guint64 strain[STRAIN_COUNT];
	Counters jit;
	guint processes, kernel_processes;
} PipelineCounts;

const PipelineCounts *pipeline_counts(Pipeline *pipeline);
