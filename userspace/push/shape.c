#include "push/shape.h"

#include <stdlib.h>

#include "format/otlp.h"
#include "labels/labels.h"
#include "profile/merge.h"

/* Half of what Pyroscope takes; it refuses a whole profile for one label. */
#define MAX_LABEL_VALUE 1024

typedef struct {
	const Profile *window;
	const Destination *destination;
	Profile *shaped;
	Merge *merge;
	LabelsId *labels; /* by the window's ids, and 0 until first needed */
} Shaper;

typedef struct {
	guint32 event, index;
	LabelsId labels;
} SeriesMember;

static gboolean is_listed(GPtrArray *names, const char *name)
{
	return g_ptr_array_find_with_equal_func(names, name, g_str_equal, NULL);
}

/* Labels that would make a new series for each process, thread or login are left out. */
static gboolean is_sent(const Destination *destination, const char *key)
{
	static const char *const unbounded[] = {"pid", "tid", LABEL_THREAD, "cgroup", NULL};

	if (is_listed(destination->drop, key))
		return FALSE;
	if (is_listed(destination->keep, key))
		return TRUE;
	if (g_str_equal(key, "container_id"))
		return destination->protocol->has_resources;
	return !g_strv_contains(unbounded, key);
}

static LabelsId shape_labels(const Shaper *shaper, LabelsId id)
{
	guint length;
	const Label *labels = profile_labels(shaper->window, id, &length);
	LabelsId shaped = 0;

	for (guint i = 0; i < length; i++) {
		const char *key = profile_string(shaper->window, labels[i].key);
		const char *text = profile_string(shaper->window, labels[i].value);
		g_autofree char *value = g_strndup(text, MIN(strlen(text), MAX_LABEL_VALUE));

		if (!*value || !is_sent(shaper->destination, key))
			continue;
		/* The kernel numbers its threads for each CPU: kworker/3:1, ksoftirqd/3. */
		if (g_str_equal(key, LABEL_PROCESS))
			value[1 + strcspn(value + 1, "/")] = '\0';
		if (shaper->destination->protocol->service_label && g_str_equal(key, LABEL_SERVICE))
			key = shaper->destination->protocol->service_label;
		shaped = profile_add_label(shaper->shaped, shaped, key, value);
	}
	return shaped;
}

/* As text, because Pyroscope discards labels that are numbers. */
static LabelsId add_id(const Shaper *shaper, LabelsId labels, const char *key, guint32 id)
{
	char text[16];

	if (!is_sent(shaper->destination, key))
		return labels;
	g_snprintf(text, sizeof(text), "%u", id);
	return profile_add_label(shaper->shaped, labels, key, text);
}

static LabelsId add_span_id(const Shaper *shaper, LabelsId shaped, LabelsId attributes,
			    const char *key, gsize size)
{
	const char *id = profile_label(shaper->window, attributes, key);

	if (!shaper->destination->protocol->has_spans || !is_sent(shaper->destination, key) ||
	    strspn(id, "0123456789abcdefABCDEF") != 2 * size || id[2 * size])
		return shaped;
	return profile_add_label(shaper->shaped, shaped, key, id);
}

/* Back ends would make a series of each value of any other attribute. */
static LabelsId shape_attributes(const Shaper *shaper, LabelsId id)
{
	return add_span_id(shaper, add_span_id(shaper, 0, id, LABEL_TRACE_ID, TRACE_ID_SIZE), id,
			   LABEL_SPAN_ID, SPAN_ID_SIZE);
}

static SeriesMember place_sample(const Shaper *shaper, guint32 index)
{
	const Sample *sample = profile_sample(shaper->window, index);
	LabelsId *known = &shaper->labels[sample->labels], labels;

	if (!*known)
		*known = shape_labels(shaper, sample->labels);
	labels = add_id(shaper, add_id(shaper, *known, "pid", sample->pid), "tid", sample->tid);
	return (SeriesMember){sample->event, index, labels};
}

static int compare_places(const void *first, const void *second)
{
	const SeriesMember *a = first, *b = second;

	if (a->event != b->event)
		return a->event < b->event ? -1 : 1;
	if (a->labels != b->labels)
		return a->labels < b->labels ? -1 : 1;
	return a->index < b->index ? -1 : a->index > b->index;
}

/*
 * A stack that is too deep keeps its leaf end, and says so; inlined frames do not count. An empty
 * one gets the same marker, or Pyroscope and Parca would leave its samples out.
 */
static StackId shape_stack(const Shaper *shaper, StackId leaf)
{
	guint limit = shaper->destination->protocol->max_depth, depth = 0, kept = 0;
	g_autoptr(GArray) frames = g_array_new(FALSE, FALSE, sizeof(FrameId));
	Frame marker = {.kind = FRAME_MARKER};
	StackId stack;

	for (StackId at = leaf; limit && at && depth <= limit;) {
		StackNode node = profile_stack(shaper->window, at);

		g_array_append_val(frames, node.frame);
		if (!(profile_frame(shaper->window, node.frame)->flags & FRAME_INLINED) &&
		    ++depth < limit)
			kept = frames->len;
		at = node.caller;
	}
	if (leaf && depth <= limit)
		return merge_stack(shaper->merge, leaf);
	marker.name = profile_add_string(shaper->shaped, PROFILE_TRUNCATED);
	stack = profile_add_call(shaper->shaped, 0, profile_add_frame(shaper->shaped, &marker));
	while (kept--) {
		FrameId frame = merge_frame(shaper->merge, g_array_index(frames, FrameId, kept));

		stack = profile_add_call(shaper->shaped, stack, frame);
	}
	return stack;
}

/* Of a gauge, a window stands for its last snapshot: a back end would add up several. */
static guint32 place_samples(const Shaper *shaper, SeriesMember *places)
{
	const Profile *window = shaper->window;
	g_autofree guint64 *latest = g_new0(guint64, profile_event_count(window) + 1);
	guint32 count = 0;

	for (guint32 i = 0; i < profile_sample_count(window); i++) {
		const Sample *sample = profile_sample(window, i);

		latest[sample->event] = MAX(latest[sample->event], sample->time);
	}
	for (guint32 i = 0; i < profile_sample_count(window); i++) {
		const Sample *sample = profile_sample(window, i);

		if (!profile_event(window, sample->event)->is_gauge ||
		    (sample->time == latest[sample->event] && sample->weight))
			places[count++] = place_sample(shaper, i);
	}
	qsort(places, count, sizeof(SeriesMember), compare_places);
	return count;
}

Profile *shape_window(const Profile *window, const Destination *destination)
{
	Profile *shaped = profile_new(PROFILE_TIMED);
	g_autoptr(Merge) merge = merge_new(shaped, window, NULL);
	g_autofree LabelsId *labels = g_new0(LabelsId, profile_labels_count(window));
	g_autofree StackId *stacks = g_new0(StackId, profile_stack_count(window));
	g_autofree SeriesMember *places = g_new(SeriesMember, profile_sample_count(window) + 1);
	Shaper shaper = {window, destination, shaped, merge, labels};
	guint32 count = place_samples(&shaper, places);

	profile_set_span(shaped, profile_span(window));
	for (guint32 i = 0; i < count; i++) {
		const Sample *source = profile_sample(window, places[i].index);
		Sample sample = *source;

		if (!stacks[source->stack])
			stacks[source->stack] = shape_stack(&shaper, source->stack);
		sample.stack = stacks[source->stack];
		sample.labels = places[i].labels;
		sample.attributes = shape_attributes(&shaper, source->attributes);
		sample.event = profile_add_event(shaped, profile_event(window, source->event));
		profile_add_sample(shaped, &sample, profile_counters(window, source));
	}
	return shaped;
}
