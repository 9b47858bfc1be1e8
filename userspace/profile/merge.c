#include "profile/merge.h"

#include "base/interner.h"
#include "profile/id_map.h"

/* A source's label set, with the number that may hold the kept label, and what they become. */
typedef struct {
	LabelsId labels;
	guint32 number;
	LabelsId result;
} KeptLabel;

struct Merge {
	Profile *target;
	const Profile *source;
	Selection selection;
	SampleFilter *filter; /* NULL if there are no matchers */
	IdMap strings, frames, stacks, labels, attributes, events;
	GArray *path; /* StackIds on their way to being translated */
	Interner kept;
	glong kept_number; /* an offset in Sample */
};

static glong number_for(const char *key)
{
	return g_str_equal(key, "pid")	   ? G_STRUCT_OFFSET(Sample, pid)
	       : g_str_equal(key, "tid")   ? G_STRUCT_OFFSET(Sample, tid)
	       : g_str_equal(key, "cpu")   ? G_STRUCT_OFFSET(Sample, cpu)
	       : g_str_equal(key, "event") ? G_STRUCT_OFFSET(Sample, event)
					   : G_STRUCT_OFFSET(Sample, attributes);
}

Merge *merge_new(Profile *target, const Profile *source, const Selection *selection)
{
	Merge *merge = g_new0(Merge, 1);

	merge->target = target;
	merge->source = source;
	if (selection)
		merge->selection = *selection;
	if (merge->selection.matchers)
		merge->filter = sample_filter_new(merge->selection.matchers, source);
	if (merge->selection.keep) {
		interner_init(&merge->kept, sizeof(KeptLabel), G_STRUCT_OFFSET(KeptLabel, result));
		merge->kept_number = number_for(merge->selection.keep);
	}
	merge->path = g_array_new(FALSE, FALSE, sizeof(StackId));
	id_map_set(&merge->stacks, 0, 0);
	return merge;
}

void merge_free(Merge *merge)
{
	if (!merge)
		return;
	sample_filter_free(merge->filter);
	id_map_clear(&merge->strings);
	id_map_clear(&merge->frames);
	id_map_clear(&merge->stacks);
	id_map_clear(&merge->labels);
	id_map_clear(&merge->attributes);
	id_map_clear(&merge->events);
	interner_clear(&merge->kept);
	g_array_unref(merge->path);
	g_free(merge);
}

StringId merge_string(Merge *merge, StringId id)
{
	if (id_map_has(&merge->strings, id))
		return id_map_get(&merge->strings, id);
	return id_map_set(&merge->strings, id,
			  profile_add_string(merge->target, profile_string(merge->source, id)));
}

FrameId merge_frame(Merge *merge, FrameId id)
{
	if (id_map_has(&merge->frames, id))
		return id_map_get(&merge->frames, id);

	Frame frame = *profile_frame(merge->source, id);

	frame.name = merge_string(merge, frame.name);
	frame.file = merge_string(merge, frame.file);
	frame.module = merge_string(merge, frame.module);
	frame.build_id = merge_string(merge, frame.build_id);
	return id_map_set(&merge->frames, id, profile_add_frame(merge->target, &frame));
}

StackId merge_stack(Merge *merge, StackId id)
{
	for (; !id_map_has(&merge->stacks, id); id = profile_stack(merge->source, id).caller)
		g_array_append_val(merge->path, id);

	StackId stack = id_map_get(&merge->stacks, id);

	if (!merge->path->len)
		return stack;
	for (guint i = merge->path->len; i--;) {
		id = g_array_index(merge->path, StackId, i);

		FrameId frame = merge_frame(merge, profile_stack(merge->source, id).frame);

		stack = id_map_set(&merge->stacks, id,
				   profile_add_call(merge->target, stack, frame));
	}
	g_array_set_size(merge->path, 0);
	return stack;
}

static gboolean keeps_label(MergeDrop drop, const char *key)
{
	if (g_str_equal(key, LABEL_THREAD))
		return !(drop & MERGE_DROP_THREAD);
	return g_str_equal(key, LABEL_PROCESS) || !(drop & MERGE_DROP_LABELS);
}

/* Kept apart, so that what runs for every sample is inlined. */
G_NO_INLINE static LabelsId copy_labels(Merge *merge, LabelsId id, MergeDrop drop)
{
	guint length, count = 0;
	const Label *labels = profile_labels(merge->source, id, &length);
	g_autofree Label *kept = g_new(Label, length);

	for (guint i = 0; i < length; i++) {
		if (!keeps_label(drop, profile_string(merge->source, labels[i].key)))
			continue;
		kept[count].key = merge_string(merge, labels[i].key);
		kept[count++].value = merge_string(merge, labels[i].value);
	}
	return profile_add_labels(merge->target, kept, count);
}

LabelsId merge_labels(Merge *merge, LabelsId id)
{
	return id_map_has(&merge->labels, id)
		       ? id_map_get(&merge->labels, id)
		       : id_map_set(&merge->labels, id,
				    copy_labels(merge, id, merge->selection.drop));
}

static LabelsId merge_attributes(Merge *merge, LabelsId id)
{
	if (!id || merge->selection.drop & (MERGE_DROP_LABELS | MERGE_DROP_ATTRIBUTES))
		return 0;
	return id_map_has(&merge->attributes, id)
		       ? id_map_get(&merge->attributes, id)
		       : id_map_set(&merge->attributes, id, copy_labels(merge, id, 0));
}

/* The sample's labels in the target, with the one that the selection keeps. */
G_NO_INLINE static LabelsId labels_with_kept(Merge *merge, const Sample *sample)
{
	const char *key = merge->selection.keep;
	guint32 number = G_STRUCT_MEMBER(guint32, sample, merge->kept_number);
	guint32 before = merge->kept.length;
	guint32 index = interner_add(&merge->kept, &(KeptLabel){sample->labels, number, 0});
	KeptLabel *kept = interner_at(&merge->kept, index);
	char digits[PROFILE_NUMBER_ROOM];

	if (index == before)
		kept->result =
			profile_add_label(merge->target, merge_labels(merge, sample->labels), key,
					  profile_sample_label(merge->source, sample, key, digits));
	return kept->result;
}

static inline guint32 merge_event(Merge *merge, guint32 index)
{
	if (id_map_has(&merge->events, index))
		return id_map_get(&merge->events, index);
	return id_map_set(&merge->events, index,
			  profile_add_event(merge->target, profile_event(merge->source, index)));
}

/* How much of a wait's weight lies before `time`. */
static gint64 weight_until(const Sample *wait, gint64 time)
{
	gint64 start = sample_start(wait);

	return (gint64)((__int128)wait->weight * (time - start) / (wait->wall - start));
}

gboolean selection_clip(const Selection *selection, Sample *sample)
{
	gint64 start = sample_start(sample);

	if (start == sample->wall)
		return selection_holds(selection, sample->wall);

	gint64 from = MAX(start, selection->from);
	gint64 to = selection->to ? MIN(sample->wall, selection->to) : sample->wall;

	if (from >= to)
		return FALSE;
	if (from == start && to == sample->wall)
		return TRUE;
	sample->weight = weight_until(sample, to) - weight_until(sample, from);
	sample->time -= sample->wall - to;
	sample->wall = to;
	sample->duration = to - from;
	return TRUE;
}

gboolean merge_translate(Merge *merge, const Sample *sample, Sample *translated)
{
	MergeDrop drop = merge->selection.drop;

	*translated = *sample;
	if (!selection_clip(&merge->selection, translated) ||
	    (merge->filter && !sample_filter_admits(merge->filter, sample)))
		return FALSE;
	translated->stack = drop & MERGE_DROP_STACKS ? 0 : merge_stack(merge, sample->stack);
	translated->labels = merge->selection.keep ? labels_with_kept(merge, sample)
						   : merge_labels(merge, sample->labels);
	translated->attributes = merge_attributes(merge, sample->attributes);
	translated->event = merge_event(merge, sample->event);
	if (drop & MERGE_DROP_PID)
		translated->pid = 0;
	if (drop & (MERGE_DROP_THREAD | MERGE_DROP_TID))
		translated->tid = 0;
	return TRUE;
}

gboolean merge_sample(Merge *merge, const Sample *sample)
{
	Sample translated;

	if (!merge_translate(merge, sample, &translated))
		return FALSE;
	profile_add_sample(merge->target, &translated, profile_counters(merge->source, sample));
	return TRUE;
}

void profile_copy(Profile *target, const Profile *source, const Selection *selection)
{
	g_autoptr(Merge) merge = merge_new(target, source, selection);

	for (guint32 i = 0; i < profile_event_count(source); i++)
		merge_event(merge, i);
	for (guint32 i = 0; i < profile_sample_count(source); i++)
		merge_sample(merge, profile_sample(source, i));
}

/* The snapshot is chosen before matching: a process that it lacks holds nothing any more. */
static void merge_last_snapshot(Merge *merge, guint32 event)
{
	const Profile *source = merge->source;
	Selection range = merge->selection;
	const Sample *last = NULL;

	merge->selection = selection_for_gauges(range);
	for (guint32 i = 0; i < profile_sample_count(source); i++) {
		const Sample *sample = profile_sample(source, i);

		if (sample->event == event && selection_holds(&merge->selection, sample->wall) &&
		    (!last || sample->wall > last->wall))
			last = sample;
	}
	for (guint32 i = 0; last && i < profile_sample_count(source); i++) {
		const Sample *sample = profile_sample(source, i);

		if (sample->event == event && sample->wall == last->wall &&
		    (sample->count || sample->weight))
			merge_sample(merge, sample);
	}
	merge->selection = range;
}

void profile_merge(Profile *target, const Profile *source, const Selection *selection)
{
	g_autoptr(Merge) merge = merge_new(target, source, selection);

	for (guint32 i = 0; i < profile_event_count(source); i++) {
		merge_event(merge, i);
		if (profile_event(source, i)->is_gauge)
			merge_last_snapshot(merge, i);
	}
	for (guint32 i = 0; i < profile_sample_count(source); i++) {
		const Sample *sample = profile_sample(source, i);

		if (!profile_event(source, sample->event)->is_gauge)
			merge_sample(merge, sample);
	}
}
