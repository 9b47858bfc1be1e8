/* Copies samples, and the stacks and labels that they name, from one profile to another. */
#pragma once

#include "profile/matcher.h"
#include "profile/profile.h"

typedef enum {
	MERGE_DROP_PID = 1,
	MERGE_DROP_THREAD = 2, /* the tid and LABEL_THREAD */
	MERGE_DROP_LABELS = 4, /* all but LABEL_PROCESS and LABEL_THREAD, and the attributes */
	MERGE_DROP_STACKS = 8,
	MERGE_DROP_ATTRIBUTES = 16,
	MERGE_DROP_TID = 32, /* but not LABEL_THREAD */
	/* What only some formats show, and what would keep samples from being added up. */
	MERGE_DROP_DETAIL = MERGE_DROP_PID | MERGE_DROP_THREAD | MERGE_DROP_LABELS,
} MergeDrop;

/* Which samples, and how much of each. All zeros, or a NULL pointer, is everything. */
typedef struct {
	gint64 from, to; /* from <= wall < to, where 0 sets no bound; a wait is cut to fit */
	const Matchers *matchers;
	MergeDrop drop;
	/* NULL, or a key whose profile_sample_label() becomes a label, whatever is dropped. */
	const char *keep;
} Selection;

static inline gboolean selection_holds(const Selection *selection, gint64 wall)
{
	return (!selection->from || wall >= selection->from) &&
	       (!selection->to || wall < selection->to);
}

/* The wall time at which a wait began. For any other sample, its own. */
static inline gint64 sample_start(const Sample *sample)
{
	return sample->wall - (gint64)MIN(sample->duration, (guint64)MAX(sample->wall, 0));
}

/*
 * Whether any of the sample lies in the range. A wait is cut down to that part, with its share of
 * the weight: the parts in ranges that adjoin add up to the whole, exactly.
 */
gboolean selection_clip(const Selection *selection, Sample *sample);

/* A range shows a gauge's last snapshot before its end, unless that is this long before its start.
 */
#define SNAPSHOT_LIFETIME (G_GINT64_CONSTANT(60) * 1000000000)

/* The range in which the snapshot for `selection` may lie. */
static inline Selection selection_for_gauges(Selection selection)
{
	selection.from =
		selection.from ? MAX(selection.from, SNAPSHOT_LIFETIME + 1) - SNAPSHOT_LIFETIME : 0;
	return selection;
}

/*
 * Adds all events of `source` and its selected samples; of a gauge, only the snapshot that the
 * range shows. The span and comments are not touched.
 */
void profile_merge(Profile *target, const Profile *source, const Selection *selection);
/* The same with every snapshot in the range, for a target that is selected from later. */
void profile_copy(Profile *target, const Profile *source, const Selection *selection);

/* A copy piece by piece. Each id is translated once, and `source` may grow between calls. */
typedef struct Merge Merge;

/* `selection` is copied; the profiles and the matchers are borrowed. */
Merge *merge_new(Profile *target, const Profile *source, const Selection *selection);
void merge_free(Merge *merge);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Merge, merge_free)

/* Adds a sample of the source to the target, if it is selected. Returns whether it was. */
gboolean merge_sample(Merge *merge, const Sample *sample);
/* If `sample` is selected, gives it in the target's ids, but does not add it. */
gboolean merge_translate(Merge *merge, const Sample *sample, Sample *translated);

/* The target's id for one of the source's. */
StringId merge_string(Merge *merge, StringId id);
FrameId merge_frame(Merge *merge, FrameId id);
StackId merge_stack(Merge *merge, StackId id);
LabelsId merge_labels(Merge *merge, LabelsId id);
