/* Connects the collector to what JITs say of their code. */
#pragma once

#include "collector/process_state.h"
#include "collector/sample.h"
#include "collector/services.h"
#include "jit/inference.h"
#include "process/event.h"

/* It outlives every process. */
JitFrames *jit_frames_new(const Services *services, GError **error);
void jit_frames_free(JitFrames *jit);
void generator_free(Generator *generator);

/* As objects_fd(), objects_dispatch() and objects_flush(). */
int jit_frames_fd(const JitFrames *jit);
gboolean jit_frames_dispatch(JitFrames *jit);
void jit_frames_flush(JitFrames *jit);

/* Process events, in time order. A mapping that was read from /proc has time 0. */
void jit_frames_forked(JitFrames *jit, Process *parent, Process *child);
void jit_frames_mapped(JitFrames *jit, Process *process, const ProcessEvent *event);

/* Sees each sample as it leaves the ring. TRUE if the kernel's entry should be made again. */
gboolean jit_frames_sampled(JitFrames *jit, Process *process, const struct sample_record *record);

/* What a RECORD_JIT in the ring starts with. */
typedef struct {
	guint8 type, unused[3];
	guint32 pid;
	guint64 time;
} JitRecordHeader;

void jit_frames_record(JitFrames *jit, Process *process, const void *record, gsize size);

/* For the kernel's entry. Unless frame pointers will do, userspace steps generated code. */
void jit_frames_hint(Process *process, struct perf_map_hint *hint);
gboolean jit_frames_needs_userspace(Process *process);

/*
 * Questions about generated code at the instant of a sample. A pending one is asked again at each
 * tick, and none is pending with URGENCY_NOW. With no rule, the walk can go no further.
 */
Answer jit_frames_rule(JitFrames *jit, const SampleHead *head, struct walk *walk, Urgency urgency,
		       FileRules files, struct unwind_rule *rule);
/*
 * A new reference, or NULL while it is pending. Code with no name gets a place that says so, and is
 * counted if it `needs_name`.
 */
Place *jit_frames_place(JitFrames *jit, const SampleHead *head, guint64 address,
			gboolean needs_name, Urgency urgency);
gboolean jit_frames_is_unnamed(const JitFrames *jit, const Place *place);

/* Sees the words of each walk, to tell the user of a runtime whose functions they lack. */
void jit_frames_walked(JitFrames *jit, const SampleHead *head, const __u64 *words, guint count);

/* Runs about once a second. No sample from before `settled` will be asked about. */
void jit_frames_tidy(JitFrames *jit, guint64 settled);
/* Sampling has stopped: wait no longer for writers. */
void jit_frames_stop(JitFrames *jit);

/* Frames and files that went without names, by cause. */
Counters jit_frames_counters(const JitFrames *jit);
