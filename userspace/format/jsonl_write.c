#include "format/jsonl.h"

#include <time.h>

#include "base/clock.h"
#include "format/escape.h"
#include "runtime/languages.h"

#define USUAL_FRAME_BYTES ((gsize)256)

static int compare_times(const void *a, const void *b, void *profile)
{
	guint64 left = profile_sample(profile, *(const guint32 *)a)->time;
	guint64 right = profile_sample(profile, *(const guint32 *)b)->time;

	return (left > right) - (left < right);
}

static void append_text(GString *out, const char *key, const char *text)
{
	g_string_append(out, key);
	escape_json(out, text);
}

/* The time is also given as text, because many JSON readers round integers this large. */
static void append_times(GString *out, const Sample *sample)
{
	time_t seconds = sample->wall / SECOND - (sample->wall % SECOND < 0);
	struct tm parts;
	char text[32];

	strftime(text, sizeof(text), "%FT%T", gmtime_r(&seconds, &parts));
	g_string_append_printf(out,
			       "{\"time\":\"%s.%09dZ\",\"wall_ns\":%" G_GINT64_FORMAT
			       ",\"monotonic_ns\":%" G_GUINT64_FORMAT,
			       text, (int)((sample->wall % SECOND + SECOND) % SECOND), sample->wall,
			       sample->time);
}

static char *encode_frame(const Profile *profile, const Frame *frame)
{
	GString *out = g_string_new(NULL);

	append_text(out, "{\"name\":", profile_string(profile, frame->name));
	append_text(out, ",\"file\":", profile_string(profile, frame->file));
	g_string_append_printf(out, ",\"line\":%u,\"kind\":\"%s\"", frame->line,
			       language_of(frame->kind)->name);
	if (frame->start_line)
		g_string_append_printf(out, ",\"start_line\":%u", frame->start_line);
	if (frame->module)
		append_text(out, ",\"module\":", profile_string(profile, frame->module));
	if (frame->flags & FRAME_INLINED)
		g_string_append(out, ",\"inlined\":true");
	if (frame->flags & FRAME_COMPILED)
		g_string_append(out, ",\"compiled\":true");
	if (frame->flags & FRAME_RUNTIME)
		g_string_append(out, ",\"runtime\":true");
	g_string_append_c(out, '}');
	return g_string_free(out, FALSE);
}

/* `encoded` keeps the text of each frame that has been met. */
static void append_stack(GString *out, const Profile *profile, StackId stack, GPtrArray *encoded)
{
	g_autoptr(GPtrArray) frames = g_ptr_array_new();

	while (stack) {
		StackNode node = profile_stack(profile, stack);

		if (!encoded->pdata[node.frame])
			encoded->pdata[node.frame] =
				encode_frame(profile, profile_frame(profile, node.frame));
		g_ptr_array_add(frames, encoded->pdata[node.frame]);
		stack = node.caller;
	}
	g_string_append(out, ",\"stack\":[");
	for (guint i = frames->len; i--;)
		g_string_append(g_string_append(out, frames->pdata[i]), i ? "," : "");
	g_string_append_c(out, ']');
}

static void append_labels(GString *out, const char *key, const Profile *profile, LabelsId id)
{
	guint count;
	const Label *labels = profile_labels(profile, id, &count);

	g_string_append_printf(out, ",\"%s\":{", key);
	for (guint i = 0; i < count; i++) {
		append_text(out, i ? "," : "", profile_string(profile, labels[i].key));
		append_text(out, ":", profile_string(profile, labels[i].value));
	}
	g_string_append_c(out, '}');
}

static void append_units(GString *out, const Event *event, const guint64 *counters)
{
	append_text(out, ",\"unit\":", event->unit);
	g_string_append(out, ",\"counters\":{");
	for (guint i = 0; i < event->counter_count; i++) {
		append_text(out, i ? "," : "", event->counters[i]);
		g_string_append_printf(out, ":%" G_GUINT64_FORMAT, counters ? counters[i] : 0);
	}
	g_string_append_c(out, '}');
}

static void append_recording(GString *out, const Profile *profile)
{
	static const char *const bounds[] = {[BOUND_UNKNOWN] = "unknown",
					     [BOUND_BY_TIME] = "time",
					     [BOUND_BY_COMMAND] = "command"};
	const char *const *comments = profile_comments(profile);

	g_string_append_printf(out,
			       ",\"recording\":{\"start_ns\":%" G_GINT64_FORMAT
			       ",\"duration_ns\":%" G_GINT64_FORMAT
			       ",\"bounded_by\":\"%s\",\"comments\":[",
			       profile_span(profile).start, profile_span(profile).duration,
			       bounds[profile_bound(profile)]);
	for (guint i = 0; comments[i]; i++)
		append_text(out, i ? "," : "", comments[i]);
	g_string_append(out, "],\"events\":[");
	for (guint32 i = 0; i < profile_event_count(profile); i++) {
		const Event *event = profile_event(profile, i);

		append_text(out, i ? ",{\"event\":" : "{\"event\":", event->name);
		append_text(out, ",\"type\":", event->type);
		append_units(out, event, NULL);
		g_string_append_printf(
			out, ",\"period\":%" G_GINT64_FORMAT ",\"precise\":%u,\"gauge\":%s}",
			event->period, event->precise, event->is_gauge ? "true" : "false");
	}
	g_string_append(out, "]}");
}

static void append_sample(GString *out, const Profile *profile, const Sample *sample)
{
	const Event *event = profile_event(profile, sample->event);
	const guint64 *counters = profile_counters(profile, sample);

	append_times(out, sample);
	if (sample->duration)
		g_string_append_printf(out, ",\"duration_ns\":%" G_GUINT64_FORMAT,
				       sample->duration);
	g_string_append_printf(out, ",\"pid\":%u,\"tid\":%u,\"cpu\":%u", sample->pid, sample->tid,
			       sample->cpu);
	append_text(out, ",\"process\":", profile_label(profile, sample->labels, LABEL_PROCESS));
	append_text(out, ",\"thread\":", profile_label(profile, sample->labels, LABEL_THREAD));
	append_text(out, ",\"event\":", event->name);
	g_string_append_printf(out, ",\"count\":%u,\"weight\":%" G_GINT64_FORMAT, sample->count,
			       sample->weight);
	append_units(out, event, counters);
	append_labels(out, "labels", profile, sample->labels);
	if (sample->attributes)
		append_labels(out, "attributes", profile, sample->attributes);
}

GBytes *jsonl_write(const Report *report)
{
	const Profile *profile = report->profile;
	guint32 count = profile_sample_count(profile);
	g_autofree guint32 *order = g_new(guint32, count + 1);
	g_autoptr(GPtrArray) encoded = g_ptr_array_new_with_free_func(g_free);
	gsize tables = count * sizeof(*order) + profile_frame_count(profile) * USUAL_FRAME_BYTES;
	GString *out = g_string_new(NULL);

	g_ptr_array_set_size(encoded, (int)profile_frame_count(profile));
	for (guint32 i = 0; i < count; i++)
		order[i] = i;
	g_qsort_with_data(order, (int)count, sizeof(*order), compare_times, (Profile *)profile);
	for (guint32 i = 0; i < count; i++) {
		const Sample *sample = profile_sample(profile, order[i]);

		if (!report_go_on(report, out, tables)) {
			g_string_free(out, TRUE);
			return NULL;
		}
		append_sample(out, profile, sample);
		if (!i)
			append_recording(out, profile);
		append_stack(out, profile, sample->stack, encoded);
		g_string_append(out, "}\n");
	}
	return report_finish(report, out);
}
