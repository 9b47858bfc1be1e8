#include "format/firefox.h"

#include <string.h>

#include "base/clock.h"
#include "base/order.h"
#include "format/escape.h"
#include "format/firefox_tables.h"
#include "format/gzip.h"
#include "format/measure.h"
#include "profile/merge.h"
#include "runtime/languages.h"

#define INTERVAL_PHASE 1

/* A thread's samples of one event. Each event has tracks of its own, as their weights differ. */
typedef struct {
	const guint32 *samples; /* in order of time */
	guint count;
} FirefoxTrack;

typedef struct {
	const Profile *profile;
	const FrameId *functions;
	gint64 start;
	guint32 main_event;
	GString *out;
} FirefoxWriter;

static int compare_tracks(const Sample *a, const Sample *b)
{
	return ORDER(a->pid, b->pid) ?: ORDER(a->tid, b->tid) ?: ORDER(a->event, b->event);
}

static int compare_samples(const void *left, const void *right, void *profile)
{
	const Sample *a = profile_sample(profile, *(const guint32 *)left);
	const Sample *b = profile_sample(profile, *(const guint32 *)right);

	return compare_tracks(a, b) ?: ORDER(sample_start(a), sample_start(b));
}

static double milliseconds(gint64 nanoseconds)
{
	return (double)nanoseconds / MILLISECOND;
}

static void add_time(GString *column, gint64 nanoseconds)
{
	g_string_append_printf(column_next(column), "%.6f", milliseconds(nanoseconds));
}

/* The viewer knows three kinds of weight. */
static const char *weight_type(const Event *event)
{
	if (g_str_equal(event->unit, "bytes"))
		return "bytes";
	return g_str_equal(event->unit, "nanoseconds") && !g_str_equal(event->type, "cpu")
		       ? "tracing-ms"
		       : "samples";
}

static void append_samples(const FirefoxWriter *writer, FirefoxTrack track, FirefoxTables *tables)
{
	const Profile *profile = writer->profile;
	const Event *event = profile_event(profile, profile_sample(profile, *track.samples)->event);
	gboolean is_time = g_str_equal(weight_type(event), "tracing-ms");
	g_autoptr(GString) stacks = g_string_new(NULL), times = g_string_new(NULL),
			   weights = g_string_new(NULL), cpu_times = g_string_new(NULL);
	gboolean is_cpu = g_str_equal(event->type, "cpu");

	for (guint i = 0; i < track.count; i++) {
		const Sample *sample = profile_sample(profile, track.samples[i]);

		column_add_index(stacks, firefox_tables_add_stack(tables, sample->stack));
		add_time(times, sample_start(sample) - writer->start);
		column_add(cpu_times, is_cpu ? sample->weight : 0);
		if (is_time)
			add_time(weights, sample->weight);
		else
			column_add(weights, is_cpu ? sample->count : sample->weight);
	}
	g_string_append_printf(
		writer->out,
		"\"samples\":{\"length\":%u,\"weightType\":\"%s\",\"stack\":[%s],\"time\":[%s],\"weight\":[%s]",
		track.count, weight_type(event), stacks->str, times->str, weights->str);
	if (is_cpu)
		g_string_append_printf(writer->out, ",\"threadCPUDelta\":[%s]", cpu_times->str);
	g_string_append(writer->out, "},");
}

/* A long wait is delivered in stretches. */
static gboolean goes_on(const Sample *wait, const Sample *next)
{
	return next->duration && next->stack == wait->stack &&
	       next->time - next->duration == wait->time;
}

/* A marker for each wait, with the stack that blocked. */
static void append_waits(const FirefoxWriter *writer, FirefoxTrack track, FirefoxTables *tables)
{
	g_autoptr(GString) starts = g_string_new(NULL), ends = g_string_new(NULL),
			   data = g_string_new(NULL);
	guint count = 0;

	for (guint i = 0; i < track.count; i++) {
		const Sample *sample = profile_sample(writer->profile, track.samples[i]);

		if (!sample->duration)
			continue;
		count++;
		add_time(starts, sample_start(sample) - writer->start);
		while (i + 1 < track.count &&
		       goes_on(sample, profile_sample(writer->profile, track.samples[i + 1])))
			sample = profile_sample(writer->profile, track.samples[++i]);
		add_time(ends, sample->wall - writer->start);
		g_string_append(column_next(data), "{\"type\":\"Wait\"");
		if (sample->stack)
			g_string_append_printf(data, ",\"cause\":{\"stack\":%u}",
					       firefox_tables_add_stack(tables, sample->stack) - 1);
		g_string_append_c(data, '}');
	}
	g_string_append_printf(
		writer->out,
		"\"markers\":{\"length\":%u,\"startTime\":[%s],\"endTime\":[%s],\"data\":[%s]",
		count, starts->str, ends->str, data->str);
	column_append_same(writer->out, "name", firefox_tables_add_text(tables, "Wait"), count);
	column_append_same(writer->out, "phase", INTERVAL_PHASE, count);
	column_append_same(writer->out, "category", 0, count);
	g_string_append(writer->out, "},");
}

static void append_thread(const FirefoxWriter *writer, FirefoxTrack track)
{
	const Profile *profile = writer->profile;
	/* The last, as a thread is named after it starts. */
	const Sample *last = profile_sample(profile, track.samples[track.count - 1]);
	const char *process = profile_label(profile, last->labels, LABEL_PROCESS);
	const char *thread = profile_label(profile, last->labels, LABEL_THREAD);
	g_autoptr(GString) name = g_string_new(*thread ? thread : process);
	g_autoptr(FirefoxTables) tables = firefox_tables_new(profile, writer->functions);
	gboolean is_main_event = last->event == writer->main_event;
	GString *out = writer->out;

	if (!is_main_event)
		g_string_append_printf(name, " (%s)", profile_event(profile, last->event)->name);
	escape_json(g_string_append(out, "{\"name\":"), name->str);
	escape_json(g_string_append(out, ",\"processName\":"), process);
	/* The viewer wants no tid twice. */
	if (is_main_event)
		g_string_append_printf(out, ",\"tid\":%u", last->tid);
	else
		g_string_append_printf(out, ",\"tid\":\"%u.%u\"", last->tid, last->event);
	g_string_append_printf(out,
			       ",\"pid\":\"%u\",\"isMainThread\":%s,\"processType\":\"default\","
			       "\"processStartupTime\":0,\"processShutdownTime\":null,"
			       "\"registerTime\":0,\"unregisterTime\":null,\"pausedRanges\":[],",
			       last->pid,
			       is_main_event && last->tid == last->pid ? "true" : "false");
	append_samples(writer, track, tables);
	append_waits(writer, track, tables);
	firefox_tables_append(tables, out);
	g_string_append_c(out, '}');
}

/* A frame's category is its kind, plus 1: the viewer takes the first grey one for its default. */
static void append_categories(GString *out)
{
	static const char *const colours[] = {[FRAME_NATIVE] = "yellow",
					      [FRAME_KERNEL] = "orange",
					      [FRAME_JIT] = "green",
					      [FRAME_MARKER] = "red"};

	g_string_append(
		out,
		"\"categories\":[{\"name\":\"Other\",\"color\":\"grey\",\"subcategories\":[\"Other\"]}");
	for (guint kind = 0; kind < FRAME_KIND_COUNT; kind++)
		g_string_append_printf(
			out, ",{\"name\":\"%s\",\"color\":\"%s\",\"subcategories\":[\"Other\"]}",
			language_of(kind)->label,
			kind < G_N_ELEMENTS(colours) ? colours[kind] : "blue");
	g_string_append_c(out, ']');
}

static void append_meta(const FirefoxWriter *writer, const Report *report, const Measure *shown)
{
	const Event *event = shown ? profile_event(writer->profile, shown->event) : NULL;
	gboolean has_interval =
		event && event->period > 0 && g_str_equal(event->unit, "nanoseconds");
	GString *out = writer->out;

	escape_json(g_string_append(out, "{\"meta\":{\"product\":"), report->title ?: "smolder");
	g_string_append_printf(
		out,
		",\"version\":24,\"preprocessedProfileVersion\":55,\"interval\":%.6f,\"startTime\":%.3f,"
		"\"processType\":0,\"stackwalk\":1,\"symbolicated\":true,\"usesOnlyOneStackType\":true,"
		"\"sampleUnits\":{\"time\":\"ms\",\"eventDelay\":\"ms\",\"threadCPUDelta\":\"ns\"},"
		"\"sourceCodeIsNotOnSearchfox\":true,\"markerSchema\":[{\"name\":\"Wait\","
		"\"display\":[\"marker-chart\",\"marker-table\",\"timeline-overview\"],\"fields\":[]}],",
		has_interval ? milliseconds(event->period) : 1, milliseconds(writer->start));
	append_categories(out);
	g_string_append(out, "},\"libs\":[],\"threads\":[");
}

GBytes *firefox_write(const Report *report)
{
	const Profile *profile = report->profile;
	guint32 count = profile_sample_count(profile);
	g_auto(MeasureChoice) choice = measure_choice(report);
	g_autofree guint32 *order = g_new(guint32, count + 1);
	g_autofree FrameId *functions = function_frames(profile);
	FirefoxWriter writer = {profile, functions, profile_span(profile).start,
				choice.shown ? choice.shown->event : 0, g_string_new(NULL)};

	for (guint32 i = 0; i < count; i++) {
		order[i] = i;
		writer.start = MIN(writer.start ?: G_MAXINT64,
				   MAX(sample_start(profile_sample(profile, i)), 1));
	}
	g_qsort_with_data(order, (int)count, sizeof(*order), compare_samples, (Profile *)profile);
	append_meta(&writer, report, choice.shown);
	for (guint32 first = 0, end = 0; first < count && report_fits(report, writer.out->len);
	     first = end) {
		while (end < count && !compare_tracks(profile_sample(profile, order[first]),
						      profile_sample(profile, order[end])))
			end++;
		g_string_append(writer.out, first ? "," : "");
		append_thread(&writer, (FirefoxTrack){order + first, end - first});
	}

	g_autoptr(GBytes) json = report_finish(report, g_string_append(writer.out, "]}\n"));

	return json ? gzip_compress(json) : NULL;
}
