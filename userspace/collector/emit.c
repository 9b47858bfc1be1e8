#include "collector/emit.h"

#include "base/interner.h"
#include "profile/oom.h"

G_STATIC_ASSERT(MAX_COUNTERS == EVENT_MAX_COUNTERS);

typedef struct {
	guint64 process_labels;
	guint64 thread; /* the StringId of its name */
	guint64 id;	/* 1 + the LabelsId */
} ThreadLabels;

typedef struct {
	Profile *profile;
	Symbolizer *symbolizer;
	Interner threads;
	const Event *event; /* that of the last sample */
	guint32 event_index;
} Output;

struct Emitter {
	const Services *services;
	Output *outputs[MAX_SOURCES];
	Output *previews;
	guint64 ended[MAX_SOURCES]; /* an earlier sample is of an earlier boost */
	guint64 serial;
	EmitCounts counts;
};

Emitter *emitter_new(const Services *services)
{
	Emitter *emitter = g_new0(Emitter, 1);

	emitter->services = services;
	return emitter;
}

static void output_free(Output *output)
{
	symbolizer_free(output->symbolizer);
	interner_clear(&output->threads);
	g_free(output);
}

void emitter_free(Emitter *emitter)
{
	for (guint i = 0; emitter && i < MAX_SOURCES; i++)
		g_clear_pointer(&emitter->outputs[i], output_free);
	if (emitter)
		emitter_set_previews(emitter, NULL);
	g_free(emitter);
}

static Output *output_new(Emitter *emitter, Profile *profile)
{
	Output *output = g_new0(Output, 1);

	output->profile = profile;
	output->symbolizer = symbolizer_new(emitter->services, profile, ++emitter->serial);
	interner_init(&output->threads, sizeof(ThreadLabels), G_STRUCT_OFFSET(ThreadLabels, id));
	return output;
}

void emitter_set_output(Emitter *emitter, guint source, Profile *profile)
{
	g_clear_pointer(&emitter->outputs[source], output_free);
	if (profile)
		emitter->outputs[source] = output_new(emitter, profile);
	else
		emitter->ended[source] = source ? clocks_now(emitter->services->clocks) : 0;
}

void emitter_set_previews(Emitter *emitter, Profile *profile)
{
	g_clear_pointer(&emitter->previews, output_free);
	emitter->previews = profile ? output_new(emitter, profile) : NULL;
}

static Output *output_for(const Emitter *emitter, const SampleHead *head)
{
	if (head->is_preview)
		return emitter->previews;
	if (!capture_is_boost(emitter->services->capture, head->source))
		return emitter->outputs[0];
	return head->time < emitter->ended[head->source] ? NULL : emitter->outputs[head->source];
}

Symbolizer *emitter_symbolizer(const Emitter *emitter, const SampleHead *head)
{
	const Output *output = output_for(emitter, head);

	return output ? output->symbolizer : NULL;
}

static void set_label(Profile *profile, GArray *labels, const char *key, const char *value)
{
	Label label = {profile_add_string(profile, key), profile_add_string(profile, value)};

	for (guint i = labels->len; i--;)
		if (g_array_index(labels, Label, i).key == label.key)
			g_array_remove_index_fast(labels, i);
	if (label.value)
		g_array_append_val(labels, label);
}

static LabelsId add_labels(Output *output, const SampleHead *head, const char *thread)
{
	const ProcessLabels *process = head->labels;
	ThreadLabels key = {process->serial, profile_add_string(output->profile, thread), 0};
	ThreadLabels *known = interner_at(&output->threads, interner_add(&output->threads, &key));

	if (!known->id) {
		g_autoptr(GArray) labels = g_array_new(FALSE, FALSE, sizeof(Label));

		for (char **pair = process->pairs; *pair; pair += 2)
			set_label(output->profile, labels, pair[0], pair[1]);
		set_label(output->profile, labels, LABEL_PROCESS,
			  *process->name ? process->name : UNKNOWN_NAME);
		set_label(output->profile, labels, LABEL_THREAD, thread);
		known->id = 1ULL + profile_add_labels(output->profile, (const Label *)labels->data,
						      labels->len);
	}
	return known->id - 1;
}

static LabelsId add_attributes(Profile *profile, char **pairs)
{
	g_autoptr(GArray) labels = pairs ? g_array_new(FALSE, FALSE, sizeof(Label)) : NULL;

	for (; pairs && *pairs; pairs += 2)
		set_label(profile, labels, pairs[0], pairs[1]);
	return labels ? profile_add_labels(profile, (const Label *)labels->data, labels->len) : 0;
}

static void count(EmitCounts *counts, const SampleHead *head, const NamedStack *named,
		  guint64 samples)
{
	counts->delivered += samples;
	counts->repeated += head->is_repeat * samples;
	counts->unnamed[UNNAMED_LATE] += named->late_names;
	counts->unnamed[UNNAMED_LABELS] += named->source->cut_attributes;
	counts->unnamed[UNNAMED_RUNTIME] += named->unnamed;
	if (!head->has_user_stack)
		return;
	counts->with_user_stack += samples;
	counts->walked_in_kernel += head->was_walked_in_kernel * samples;
	if (named->cut == CUT_NONE)
		counts->whole += samples;
	else
		counts->truncated[named->cut] += samples;
}

void emit(Emitter *emitter, const SampleHead *head, const NamedStack *named)
{
	const Capture *capture = emitter->services->capture;
	const Event *event = capture_event(capture, head->source);
	Output *output = output_for(emitter, head);

	if (output->event != event) {
		output->event = event;
		output->event_index = profile_add_event(output->profile, event);
	}

	Sample sample = {
		.stack = named->id,
		.labels = add_labels(output, head, named->source->thread ?: head->thread),
		.attributes = add_attributes(output->profile, named->source->attributes),
		.pid = head->process->pid,
		.tid = head->tid,
		.event = output->event_index,
		.cpu = head->cpu,
		.time = head->time,
		.wall = head->wall,
		.duration = head->duration,
		.weight = (gint64)head->weight,
		.count = head->count,
	};

	if (head->is_oom_killed)
		sample.labels =
			profile_add_label(output->profile, sample.labels, LABEL_OOM_KILLED, "true");
	profile_add_sample(output->profile, &sample, head->counters);
	if (!head->is_preview && !capture_is_boost(capture, head->source))
		count(&emitter->counts, head, named, event_samples_taken(event, head->count));
}

const EmitCounts *emitter_counts(const Emitter *emitter)
{
	return &emitter->counts;
}
