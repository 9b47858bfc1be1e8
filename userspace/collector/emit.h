/* The last stage: a sample gets its labels, goes to the profile of its source, and is counted. */
#pragma once

#include "collector/symbolize.h"

typedef struct Emitter Emitter;

/* It starts with no outputs. */
Emitter *emitter_new(const Services *services);
void emitter_free(Emitter *emitter);

/* Where a boost's samples go, or with source 0 those of all configured sources. NULL drops them. */
void emitter_set_output(Emitter *emitter, guint source, Profile *profile);
/* Likewise for those with SampleHead.is_preview. */
void emitter_set_previews(Emitter *emitter, Profile *profile);
/* That of a sample's profile, or NULL if the sample is no longer wanted. */
Symbolizer *emitter_symbolizer(const Emitter *emitter, const SampleHead *head);

/* `named` has just come from that symbolizer. */
void emit(Emitter *emitter, const SampleHead *head, const NamedStack *named);

/* Of the configured sources' samples. */
typedef struct {
	guint64 delivered;
	guint64 repeated; /* see SampleHead.is_repeat */
	guint64 with_user_stack, whole, walked_in_kernel;
	guint64 truncated[TRUNCATION_COUNT];
	guint64 unnamed[UNNAMED_COUNT];
} EmitCounts;

const EmitCounts *emitter_counts(const Emitter *emitter);
