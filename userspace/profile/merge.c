#include "profile/merge.h"

#include "profile/id_map.h"

struct Merge {
	Profile *target;
	const Profile *source;
	Selection selection;
	SampleFilter *filter; /* NULL if there are no matchers */
	IdMap strings, frames, stacks, labels, events;
	GArray *path; /* StackIds on their way to being translated */
};

Merge *merge_new(Profile *target, const Profile *source, const Selection *selection)
{
	Merge *merge = g_new0(Merge, 1);

	merge->target = target;
	merge->source = source;
	if (selection)
		merge->selection = *selection;
	if (merge->selection.matchers)
		merge->filter = sample_filter_new(merge->selection.matchers, source);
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
	id_map_clear(&merge->events);
	g_array_unref(merge->path);
	g_free(merge);
}

static StringId merge_string(Merge *merge, StringId id)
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
G_NO_INLINE static LabelsId copy_labels(Merge *merge, LabelsId id)
{
	guint length, count = 0;
	const Label *labels = profile_labels(merge->source, id, &length);
	g_autofree Label *kept = g_new(Label, length);

	for (guint i = 0; i < length; i++) {
		if (!keeps_label(merge->selection.drop,
				 profile_string(merge->source, labels[i].key)))
			continue;
		kept[count].key = merge_string(merge, labels[i].key);
		kept[count++].value = merge_string(merge, labels[i].value);
	}
	return id_map_set(&merge->labels, id, profile_add_labels(merge->target, kept, count));
}

LabelsId merge_labels(Merge *merge, LabelsId id)
{
	return id_map_has(&merge->labels, id) ? id_map_get(&merge->labels, id)
					      : copy_labels(merge, id);
}

static inline guint32 merge_event(Merge *merge, guint32 index)
{
	if (id_map_has(&merge->events, index))
		return id_map_get(&merge->events, index);
	return id_map_set(&merge->events, index,
			  profile_add_event(merge->target, profile_event(merge->source, index)));
}

gboolean merge_translate(Merge *merge, const Sample *sample, Sample *translated)
{
	MergeDrop drop = merge->selection.drop;

	if (!selection_holds(&merge->selection, sample->wall) ||
	    (merge->filter && !sample_filter_admits(merge->filter, sample)))
		return FALSE;
	*translated = *sample;
	translated->stack = drop & MERGE_DROP_STACKS ? 0 : merge_stack(merge, sample->stack);
	translated->labels = merge_labels(merge, sample->labels);
	translated->event = merge_event(merge, sample->event);
	if (drop & MERGE_DROP_PID)
		translated->pid = 0;
	if (drop & MERGE_DROP_THREAD)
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

void profile_merge(Profile *target, const Profile *source, const Selection *selection)
{
	g_autoptr(Merge) merge = merge_new(target, source, selection);

	for (guint32 i = 0; i < profile_event_count(source); i++)
		merge_event(merge, i);
	for (guint32 i = 0; i < profile_sample_count(source); i++)
		merge_sample(merge, profile_sample(source, i));
}
