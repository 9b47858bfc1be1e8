#include "format/otlp.h"

#include <stdlib.h>

#include "format/otlp_dictionary.h"

#define PROFILE_ID_SIZE 16
#define WEIGHT (-1) /* in place of a counter's index */

typedef struct {
	const char *label, *attribute;
	gboolean is_number;
	gboolean of_sample; /* and not of the resource */
} Convention;

static const Convention conventions[] = {
	{"service", "service.name", FALSE, FALSE},
	{"host", "host.name", FALSE, FALSE},
	{"container", "container.name", FALSE, FALSE},
	{"container_id", "container.id", FALSE, FALSE},
	{"pod", "k8s.pod.name", FALSE, FALSE},
	{"namespace", "k8s.namespace.name", FALSE, FALSE},
	{"cgroup", "process.linux.cgroup", FALSE, FALSE},
	{LABEL_PROCESS, "process.executable.name", FALSE, FALSE},
	{"pid", "process.pid", TRUE, FALSE},
	{LABEL_THREAD, "thread.name", FALSE, TRUE},
	{"tid", "thread.id", TRUE, TRUE},
};

/* A sample, and what decides its place in the request. */
typedef struct {
	const Sample *sample;
	guint32 resource;
	gint64 period; /* of a CPU sample; otherwise 0 */
} OtlpSample;

typedef struct {
	const Profile *profile;
	Parts *parts;
	OtlpDictionary *dictionary;
	ProfileSpan span;
	guint32 first; /* sample, which tells the parts of a snapshot apart */
} Encoder;

static Convention convention_of(const Profile *profile, LabelsId labels, Label label)
{
	const char *key = profile_string(profile, label.key);

	if (g_str_equal(key, "container") && *profile_label(profile, labels, "pod"))
		return (Convention){key, "k8s.container.name", FALSE, FALSE};
	for (guint i = 0; i < G_N_ELEMENTS(conventions); i++)
		if (g_str_equal(key, conventions[i].label))
			return conventions[i];
	return (Convention){key, key, FALSE, FALSE};
}

/* A number from 1 that is the same for label sets which differ only in the thread. */
static guint32 number_resource(const Profile *profile, LabelsId id, GHashTable *numbers)
{
	GByteArray *key = g_byte_array_new();
	g_autoptr(GBytes) bytes = NULL;
	guint length, number;
	const Label *labels = profile_labels(profile, id, &length);

	for (guint i = 0; i < length; i++)
		if (!convention_of(profile, id, labels[i]).of_sample)
			g_byte_array_append(key, (const guint8 *)&labels[i], sizeof(Label));
	bytes = g_byte_array_free_to_bytes(key);
	number = GPOINTER_TO_UINT(g_hash_table_lookup(numbers, bytes));
	if (!number) {
		number = g_hash_table_size(numbers) + 1;
		g_hash_table_insert(numbers, g_bytes_ref(bytes), GUINT_TO_POINTER(number));
	}
	return number;
}

/* How much of the nesting two rows have in common. */
typedef enum {
	SAME_RESOURCE = 1,
	SAME_PROFILE = 3,
	SAME_SAMPLE = 6,
	SAME_ROW = 7,
} Likeness;

static int compare_to(const OtlpSample *a, const OtlpSample *b, Likeness likeness)
{
	const Sample *x = a->sample, *y = b->sample;
	const gint64 keys[SAME_ROW][2] = {
		{a->resource, b->resource},
		{x->event, y->event},
		{a->period, b->period},
		{x->labels, y->labels},
		{x->stack, y->stack},
		{x->attributes, y->attributes},
		{x - y, 0},
	};

	for (guint i = 0; i < likeness; i++)
		if (keys[i][0] != keys[i][1])
			return keys[i][0] < keys[i][1] ? -1 : 1;
	return 0;
}

static int compare_rows(const void *a, const void *b)
{
	return compare_to(a, b, SAME_ROW);
}

static gsize run_length(const OtlpSample *rows, gsize count, Likeness likeness)
{
	gsize length = 1;

	while (length < count && !compare_to(rows, &rows[length], likeness))
		length++;
	return length;
}

static OtlpSample *sort_samples(const Profile *profile, guint32 first, guint32 count)
{
	g_autoptr(GHashTable) numbers = g_hash_table_new_full(g_bytes_hash, g_bytes_equal,
							      (GDestroyNotify)g_bytes_unref, NULL);
	g_autofree guint32 *resources = g_new0(guint32, profile_labels_count(profile));
	OtlpSample *rows = g_new0(OtlpSample, count + 1);

	for (guint32 i = 0; i < count; i++) {
		const Sample *sample = profile_sample(profile, first + i);

		if (!resources[sample->labels])
			resources[sample->labels] =
				number_resource(profile, sample->labels, numbers);
		rows[i] = (OtlpSample){sample, resources[sample->labels], 0};
		if (g_str_equal(profile_event(profile, sample->event)->name, EVENT_CPU_CLOCK))
			rows[i].period = MAX(sample->weight / MAX(sample->count, 1), 1);
	}
	qsort(rows, count, sizeof(OtlpSample), compare_rows);
	return rows;
}

static Otlp__Sample *make_sample(const Encoder *encoder, const Sample *source)
{
	Otlp__Sample *sample = parts_message(encoder->parts, &otlp__sample__descriptor);
	guint length;
	const Label *labels = profile_labels(encoder->profile, source->labels, &length);

	sample->stack = otlp_stack(encoder->dictionary, source->stack);
	sample->link =
		otlp_link(encoder->dictionary,
			  profile_label(encoder->profile, source->attributes, LABEL_TRACE_ID),
			  profile_label(encoder->profile, source->attributes, LABEL_SPAN_ID));
	for (guint i = 0; i < length; i++) {
		Convention convention = convention_of(encoder->profile, source->labels, labels[i]);

		if (!convention.of_sample)
			continue;
		if (!sample->attributes)
			sample->attributes = parts_array(encoder->parts, length, sizeof(gint32));
		sample->attributes[sample->n_attributes++] = otlp_attribute(
			encoder->dictionary, convention.attribute,
			profile_string(encoder->profile, labels[i].value), convention.is_number);
	}
	return sample;
}

static Otlp__ValueType *make_type(const Encoder *encoder, const char *type, const char *unit)
{
	Otlp__ValueType *message = parts_message(encoder->parts, &otlp__value_type__descriptor);

	message->type = otlp_string(encoder->dictionary, type);
	message->unit = otlp_string(encoder->dictionary, unit);
	return message;
}

/* CPU time as receivers expect it: timestamps alone, each worth the period. */
static void fill_ticks(const Encoder *encoder, Otlp__Profile *message, const OtlpSample *rows,
		       gsize count)
{
	message->sample_type = make_type(encoder, "samples", "count");
	message->period_type = make_type(encoder, "cpu", "nanoseconds");
	message->period = rows->period;
	for (gsize at = 0, length; at < count; at += length) {
		Otlp__Sample *sample = make_sample(encoder, rows[at].sample);
		gsize ticks = 0;

		length = run_length(rows + at, count - at, SAME_SAMPLE);
		for (gsize i = at; i < at + length; i++)
			ticks += rows[i].sample->count;
		sample->timestamps_unix_nano = parts_array(encoder->parts, ticks, sizeof(guint64));
		for (gsize i = at; i < at + length; i++)
			for (guint32 tick = 0; tick < rows[i].sample->count; tick++)
				sample->timestamps_unix_nano[sample->n_timestamps_unix_nano++] =
					rows[i].sample->wall;
		message->samples[message->n_samples++] = sample;
	}
}

/* Samples stay apart here, because Pyroscope refuses one that has several values. */
static void fill_values(const Encoder *encoder, Otlp__Profile *message, const OtlpSample *rows,
			gsize count, int counter)
{
	const Event *event = profile_event(encoder->profile, rows->sample->event);
	gint64 *values = parts_array(encoder->parts, count, sizeof(gint64));
	guint64 *times = parts_array(encoder->parts, count, sizeof(guint64));

	if (counter == WEIGHT) {
		message->sample_type = make_type(encoder, event->type, event->unit);
	} else {
		g_autofree char *type =
			g_strconcat(event->type, "_", event->counters[counter], NULL);

		g_strcanon(type, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS, '_');
		message->sample_type = make_type(encoder, type, "count");
	}
	/* Pyroscope names a profile by its period's type, but knows off_cpu by the lack of one. */
	if (!g_str_equal(event->type, "off_cpu")) {
		message->period_type = make_type(encoder, event->type, event->unit);
		message->period = MAX(event->period, 1);
	}
	for (gsize i = 0; i < count; i++) {
		const Sample *source = rows[i].sample;
		Otlp__Sample *sample = make_sample(encoder, source);

		values[i] = counter == WEIGHT
				    ? source->weight
				    : (gint64)profile_counters(encoder->profile, source)[counter];
		times[i] = source->wall;
		sample->values = &values[i];
		sample->timestamps_unix_nano = &times[i];
		sample->n_values = 1;
		sample->n_timestamps_unix_nano = !event->is_gauge;
		message->samples[message->n_samples++] = sample;
	}
}

/* Receivers may drop a repeated id, so it is a hash of whose samples these are, and of when. */
static ProtobufCBinaryData make_id(const Encoder *encoder, const OtlpSample *rows, gsize count,
				   int counter)
{
	g_autoptr(GChecksum) hash = g_checksum_new(G_CHECKSUM_SHA256);
	const Sample *sample = rows->sample;
	const gint64 facts[] = {encoder->span.start,
				sample->wall,
				(gint64)sample->time,
				sample->event,
				rows->period,
				(gint64)count,
				counter};
	gsize size = g_checksum_type_get_length(G_CHECKSUM_SHA256);
	guint8 *id = parts_array(encoder->parts, size, 1);
	guint length;
	const Label *labels = profile_labels(encoder->profile, sample->labels, &length);

	g_checksum_update(hash, (const guchar *)facts, sizeof(facts));
	for (guint i = 0; i < length; i++) {
		const char *value = profile_string(encoder->profile, labels[i].value);

		g_checksum_update(hash, (const guchar *)value, (gssize)strlen(value) + 1);
	}
	g_checksum_get_digest(hash, id, &size);
	return (ProtobufCBinaryData){PROFILE_ID_SIZE, id};
}

/* `place` counts the resource's profiles. */
static Otlp__Profile *make_profile(const Encoder *encoder, const OtlpSample *rows, gsize count,
				   int counter, gsize place)
{
	Otlp__Profile *message = parts_message(encoder->parts, &otlp__profile__descriptor);
	gint64 start = encoder->span.start, end = start + encoder->span.duration;

	for (gsize i = 0; i < count; i++) {
		start = MIN(start, rows[i].sample->wall);
		end = MAX(end, rows[i].sample->wall + 1);
	}
	/* Pyroscope takes two profiles with the same labels and time for one. */
	message->time_unix_nano = start - place;
	message->duration_nano = end - start + place;
	if (profile_event(encoder->profile, rows->sample->event)->is_gauge) {
		message->time_unix_nano = rows->sample->wall + encoder->first - place;
		message->duration_nano = 0;
	}
	message->profile_id = make_id(encoder, rows, count, counter);
	message->samples = parts_array(encoder->parts, count, sizeof(Otlp__Sample *));
	if (rows->period && counter == WEIGHT)
		fill_ticks(encoder, message, rows, count);
	else
		fill_values(encoder, message, rows, count, counter);
	return message;
}

static Otlp__Resource *make_resource(const Encoder *encoder, LabelsId id)
{
	Parts *parts = encoder->parts;
	Otlp__Resource *resource = parts_message(parts, &otlp__resource__descriptor);
	guint length;
	const Label *labels = profile_labels(encoder->profile, id, &length);

	resource->attributes = parts_array(parts, length, sizeof(Otlp__KeyValue *));
	for (guint i = 0; i < length; i++) {
		Convention convention = convention_of(encoder->profile, id, labels[i]);
		Otlp__KeyValue *pair;

		if (convention.of_sample)
			continue;
		pair = parts_message(parts, &otlp__key_value__descriptor);
		pair->key = (char *)convention.attribute;
		pair->value = otlp_value(parts, profile_string(encoder->profile, labels[i].value),
					 convention.is_number);
		resource->attributes[resource->n_attributes++] = pair;
	}
	return resource;
}

static Otlp__ResourceProfiles *make_resource_profiles(const Encoder *encoder,
						      const OtlpSample *rows, gsize count)
{
	Parts *parts = encoder->parts;
	Otlp__ResourceProfiles *message =
		parts_message(parts, &otlp__resource_profiles__descriptor);
	Otlp__ScopeProfiles *scope = parts_message(parts, &otlp__scope_profiles__descriptor);
	g_autoptr(GPtrArray) profiles = g_ptr_array_new();

	for (gsize at = 0, length; at < count; at += length) {
		const Event *event = profile_event(encoder->profile, rows[at].sample->event);

		length = run_length(rows + at, count - at, SAME_PROFILE);
		for (int counter = WEIGHT; counter < (int)event->counter_count; counter++)
			g_ptr_array_add(profiles, make_profile(encoder, rows + at, length, counter,
							       profiles->len));
	}
	/* No version: a resend after an upgrade should be the same bytes too. */
	scope->scope = parts_message(parts, &otlp__scope__descriptor);
	scope->scope->name = "smolder";
	scope->profiles = parts_keep(parts, g_ptr_array_steal(profiles, &scope->n_profiles));
	message->resource = make_resource(encoder, rows->sample->labels);
	message->scope_profiles = parts_array(parts, 1, sizeof(Otlp__ScopeProfiles *));
	message->scope_profiles[message->n_scope_profiles++] = scope;
	return message;
}

GBytes *otlp_encode(const Profile *profile, guint32 first, guint32 count, ProfileSpan span)
{
	g_autoptr(Parts) parts = parts_new();
	g_autoptr(OtlpDictionary) dictionary = otlp_dictionary_new(profile, parts);
	g_autofree OtlpSample *rows = sort_samples(profile, first, count);
	Encoder encoder = {profile, parts, dictionary, span, first};
	Otlp__Request request = OTLP__REQUEST__INIT;

	request.resource_profiles = parts_array(parts, count, sizeof(Otlp__ResourceProfiles *));
	for (gsize at = 0, length; at < count; at += length) {
		length = run_length(rows + at, count - at, SAME_RESOURCE);
		request.resource_profiles[request.n_resource_profiles++] =
			make_resource_profiles(&encoder, rows + at, length);
	}
	request.dictionary = otlp_dictionary_message(dictionary);
	return protobuf_pack(&request.base);
}
