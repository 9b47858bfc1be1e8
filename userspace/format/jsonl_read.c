#include "format/jsonl.h"

#include <jansson.h>
#include <string.h>

#include "base/error.h"
#include "base/hash.h"
#include "format/foreign_event.h"
#include "format/read_limits.h"
#include "format/text_lines.h"
#include "profile/merge.h"
#include "runtime/languages.h"

/* How our own lines go on from the sample to its frames, from frame to frame, and end. */
#define STACK_START ",\"stack\":[{\"name\":\""
#define NEXT_FRAME "},{\"name\":\""
#define LINE_END "}]}"

typedef struct {
	Profile *profile;
	GHashTable *frame_ids; /* by their JSON text, which most of a file repeats */
	guint64 sum;
	gint64 start, end; /* of all that is seen to have been recorded */
	guint recordings;
} JsonlReader;

static const char *text_at(const json_t *object, const char *key)
{
	return json_string_value(json_object_get(object, key)) ?: "";
}

/* jq and JavaScript write large integers as rounded reals. */
static gint64 number_of(const json_t *value, gint64 most)
{
	if (json_is_real(value))
		return MIN((gint64)CLAMP(json_real_value(value), 0, (double)MAX_TIME), most);
	return CLAMP(json_integer_value(value), 0, most);
}

static gint64 number_at(const json_t *object, const char *key, gint64 most)
{
	return number_of(json_object_get(object, key), most);
}

static gboolean is_set(const json_t *object, const char *key)
{
	return json_is_true(json_object_get(object, key));
}

static gboolean read_frame(Profile *profile, const json_t *object, FrameId *id, GError **error)
{
	const char *name = text_at(object, "name");

	if (!json_is_object(object))
		return error_failed(error, "a frame is not a JSON object");
	if (!read_limits_check_name(name, error))
		return FALSE;

	Frame frame = {
		.name = profile_add_string(profile, *name ? name : "[unknown]"),
		.file = profile_add_string(profile, text_at(object, "file")),
		.module = profile_add_string(profile, text_at(object, "module")),
		.line = number_at(object, "line", G_MAXUINT32),
		.start_line = number_at(object, "start_line", G_MAXUINT32),
		.flags = (is_set(object, "inlined") ? FRAME_INLINED : 0) |
			 (is_set(object, "compiled") ? FRAME_COMPILED : 0) |
			 (is_set(object, "runtime") ? FRAME_RUNTIME : 0),
	};

	for (guint kind = 0; kind < FRAME_KIND_COUNT; kind++)
		if (g_str_equal(language_of(kind)->name, text_at(object, "kind")))
			frame.kind = kind;
	*id = profile_add_frame(profile, &frame);
	return TRUE;
}

static gboolean read_stack(Profile *profile, const json_t *frames, StackId *stack, GError **error)
{
	FrameId id;

	if (!json_is_array(frames))
		return error_failed(error,
				    "it is JSON, but no sample of smolder's: it has no \"stack\"");
	for (gsize i = 0; i < json_array_size(frames); i++) {
		if (!read_frame(profile, json_array_get(frames, i), &id, error))
			return FALSE;
		*stack = profile_add_call(profile, *stack, id);
	}
	return read_limits_check_stack(profile, json_array_size(frames), error);
}

/* 0 if the text is no frame. */
static FrameId find_frame(JsonlReader *reader, const char *text)
{
	FrameId id = GPOINTER_TO_UINT(g_hash_table_lookup(reader->frame_ids, text));
	json_auto_t *object = id ? NULL : json_loads(text, 0, NULL);

	if (object && read_frame(reader->profile, object, &id, NULL))
		g_hash_table_insert(reader->frame_ids, g_strdup(text), GUINT_TO_POINTER(id));
	return id;
}

/*
 * Parses a line as we write it, with each frame's text parsed once for the whole file, which is
 * several times as fast. Gives the rest of the sample, or NULL for a line of any other shape.
 */
static json_t *parse_own_line(JsonlReader *reader, char *line, StackId *stack)
{
	char *head_end = strstr(line, STACK_START);
	gsize depth = 0;

	if (!head_end || !g_str_has_suffix(head_end, LINE_END))
		return NULL;
	for (char *at = strchr(head_end, '{'), *next; at; at = next) {
		next = strstr(at, NEXT_FRAME);

		char *end = next ? next + 1 : at + strlen(at) - strlen("]}"), kept = *end;

		*end = '\0';

		FrameId id = find_frame(reader, at);

		*end = kept;
		*stack = profile_add_call(reader->profile, *stack, id);
		if (!id || !read_limits_check_stack(reader->profile, ++depth, NULL))
			return NULL;
		next = next ? end + 1 : NULL;
	}
	*head_end = '}';

	json_t *sample = json_loadb(line, head_end + 1 - line, 0, NULL);

	*head_end = ',';
	return sample;
}

static gboolean read_labels(Profile *profile, json_t *object, LabelsId *id, GError **error)
{
	Label labels[MAX_LABELS];
	guint count = 0;
	const char *key;
	json_t *value;

	if (json_object_size(object) > MAX_LABELS / 4)
		return error_failed(error, "it has %zu labels; the limit is %u",
				    json_object_size(object), MAX_LABELS / 4);
	json_object_foreach(object, key, value)
	{
		Label label = {profile_add_string(profile, key),
			       profile_add_string(profile, json_string_value(value))};

		if (label.key && label.value)
			labels[count++] = label;
	}
	*id = profile_add_labels(profile, labels, count);
	return TRUE;
}

/* `object` is a sample, or an event as "recording" describes it; `counters` may be NULL. */
static gboolean read_event(JsonlReader *reader, const json_t *object, guint32 *index,
			   guint64 *counters, GError **error)
{
	g_autofree char *usual_type = foreign_event_type(text_at(object, "event"));
	Event event = {.name = text_at(object, "event"),
		       .type = *text_at(object, "type") ? text_at(object, "type") : usual_type,
		       .unit = text_at(object, "unit"),
		       .period = number_at(object, "period", G_MAXINT64),
		       .precise = number_at(object, "precise", 3),
		       .is_gauge = is_set(object, "gauge")};
	const char *name;
	json_t *value;

	if (!*event.name)
		return error_failed(error, "it names no \"event\"");
	json_object_foreach(json_object_get(object, "counters"), name, value)
	{
		if (event.counter_count == EVENT_MAX_COUNTERS)
			return error_failed(error, "it has more than %d counters",
					    EVENT_MAX_COUNTERS);
		if (!read_limits_add_value(&reader->sum, number_of(value, G_MAXINT64), error))
			return FALSE;
		if (counters)
			counters[event.counter_count] = number_of(value, G_MAXINT64);
		event.counters[event.counter_count++] = name;
	}
	return read_limits_add_event(reader->profile, &event, index, error);
}

static void cover(JsonlReader *reader, gint64 start, gint64 end)
{
	reader->start = MIN(reader->start, start);
	reader->end = MAX(reader->end, end);
}

static gboolean read_recording(JsonlReader *reader, const json_t *recording, GError **error)
{
	const json_t *events = json_object_get(recording, "events");
	const json_t *comments = json_object_get(recording, "comments");
	const char *bound = text_at(recording, "bounded_by");
	gint64 start = number_at(recording, "start_ns", MAX_TIME);
	ProfileSpan span = {start, number_at(recording, "duration_ns", MAX_TIME - start)};
	guint32 index;

	if (span.duration)
		cover(reader, span.start, span.start + span.duration);
	profile_set_span(reader->profile, reader->recordings ? (ProfileSpan){0} : span);
	/* Joined files may have gaps between them. */
	profile_set_bound(reader->profile, reader->recordings++		   ? BOUND_UNKNOWN
					   : g_str_equal(bound, "time")	   ? BOUND_BY_TIME
					   : g_str_equal(bound, "command") ? BOUND_BY_COMMAND
									   : BOUND_UNKNOWN);
	for (gsize i = 0; i < json_array_size(comments); i++)
		profile_add_comment(reader->profile,
				    json_string_value(json_array_get(comments, i)) ?: "");
	for (gsize i = 0; i < json_array_size(events); i++)
		if (!read_event(reader, json_array_get(events, i), &index, NULL, error))
			return FALSE;
	return TRUE;
}

static gboolean read_sample(JsonlReader *reader, const json_t *object, StackId stack,
			    GError **error)
{
	Profile *profile = reader->profile;
	const json_t *recording = json_object_get(object, "recording");
	guint64 counters[EVENT_MAX_COUNTERS] = {0};
	Sample sample = {
		.stack = stack,
		.pid = number_at(object, "pid", G_MAXUINT32),
		.tid = number_at(object, "tid", G_MAXUINT32),
		.cpu = number_at(object, "cpu", G_MAXUINT32),
		.time = number_at(object, "monotonic_ns", MAX_TIME),
		.wall = number_at(object, "wall_ns", MAX_TIME),
		.weight = number_at(object, "weight", G_MAXINT64),
		.count = number_at(object, "count", G_MAXUINT32),
	};

	if (!json_is_number(json_object_get(object, "weight")) ||
	    !json_is_number(json_object_get(object, "wall_ns")))
		return error_failed(error, "it lacks a number for \"weight\" or \"wall_ns\"");
	sample.duration = number_at(object, "duration_ns", sample.wall);
	if ((recording && !read_recording(reader, recording, error)) ||
	    !read_event(reader, object, &sample.event, counters, error) ||
	    !read_labels(profile, json_object_get(object, "labels"), &sample.labels, error) ||
	    !read_labels(profile, json_object_get(object, "attributes"), &sample.attributes,
			 error) ||
	    !read_limits_add_value(&reader->sum, sample.weight, error))
		return FALSE;
	cover(reader, sample_start(&sample), sample.wall);
	profile_add_sample(profile, &sample, counters);
	return read_limits_check_samples(profile, error);
}

static gboolean read_line(void *data, char *line, GError **error)
{
	JsonlReader *reader = data;
	StackId stack = 0;
	json_error_t cause;

	if (!*line)
		return TRUE;

	json_auto_t *sample = parse_own_line(reader, line, &stack);

	if (sample)
		return read_sample(reader, sample, stack, error);
	stack = 0;
	sample = json_loads(line, 0, &cause);
	if (!sample)
		return error_failed(error, "it is not one whole JSON object: %s", cause.text);
	return read_stack(reader->profile, json_object_get(sample, "stack"), &stack, error) &&
	       read_sample(reader, sample, stack, error);
}

Profile *jsonl_read(Input *input, GError **error)
{
	g_autoptr(Profile) profile = profile_new(PROFILE_TIMED);
	g_autoptr(GHashTable) frame_ids =
		g_hash_table_new_full(hash_text, g_str_equal, g_free, NULL);
	JsonlReader reader = {profile, frame_ids, .start = G_MAXINT64};

	if (!text_lines_read(input, read_line, &reader, error))
		return NULL;
	if (!profile_span(profile).duration && profile_sample_count(profile))
		profile_set_span(profile, (ProfileSpan){reader.start, reader.end - reader.start});
	return g_steal_pointer(&profile);
}
