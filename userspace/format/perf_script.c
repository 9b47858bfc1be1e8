#include "format/perf_script.h"

#include <string.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/hash.h"
#include "format/foreign_event.h"
#include "format/read_limits.h"
#include "format/text_lines.h"
#include "profile/function.h"
#include "profile/merge.h"

/* `COMM [PID/]TID [[CPU]] [TIME:] [PERIOD] EVENT: REST`. A comm is short, and can hold anything. */
#define HEADER(time) \
	"^ *+(?<comm>\\S.{0,63}?) ++(?:(?<pid>-?\\d{1,10})/)?(?<tid>-?\\d{1,10}) ++" \
	"(?:\\[(?<cpu>-?\\d{1,9})\\] ++)?" time "(?:(?<period>\\d{1,18}) ++)?" \
	"(?:(?<event>[^\\s]{1,200}):(?: ++|$)|(?=PERF_RECORD_))(?<rest>.*)"
#define TIME "(?<seconds>\\d{1,10})\\.(?<fraction>\\d{1,9}): ++"

typedef struct {
	FrameId id;
	guint64 address;
} PerfFrame;

typedef struct {
	Profile *profile;
	GRegex *timed, *untimed;
	GHashTable *frame_ids; /* by their line's text */
	/* The sample in hand: */
	gboolean has_sample;
	Sample sample;
	GArray *frames; /* PerfFrames, leaf first */
	guint64 sum;
	gint64 first, last;
	gboolean lacks_times;
} PerfReader;

static GRegex *compile(const char *pattern)
{
	return g_regex_new(pattern, G_REGEX_RAW | G_REGEX_OPTIMIZE, 0, NULL);
}

gboolean perf_script_is_likely(const char *text)
{
	g_autoptr(GRegex) timed = compile(HEADER(TIME)), untimed = compile(HEADER(""));
	g_autofree char *start = g_strdup(text);

	for (char *rest = start, *line; (line = strsep(&rest, "\r\n"));) {
		if (!*g_strchomp(line) || *line == '#')
			continue;
		/* Without a time, only the frames that follow tell it from a folded line. */
		return g_regex_match(timed, line, 0, NULL) ||
		       (g_regex_match(untimed, line, 0, NULL) && rest &&
			rest[*rest == '\n'] == '\t');
	}
	return FALSE;
}

/* Cuts " (MODULE)" off the end. A path can hold brackets, as "/bin/app (deleted)" does. */
static const char *cut_module(char *text)
{
	char *end = text + strlen(text), *at = end;

	if (at == text || at[-1] != ')')
		return "";
	for (int depth = 0; at-- > text;) {
		depth += (*at == ')') - (*at == '(');
		if (depth)
			continue;
		if (at > text && at[-1] != ' ')
			break;
		end[-1] = *at = '\0';
		return at + 1;
	}
	return "";
}

/* `ADDRESS SYMBOL[+0xOFFSET] (MODULE)`; 0 for any other text. */
static FrameId parse_frame(Profile *profile, char *text)
{
	char *name;
	guint64 address = g_ascii_strtoull(text, &name, 16);

	if (name == text || (*name && *name != ' '))
		return 0;

	const char *module = cut_module(name);
	char *offset = g_strrstr(g_strstrip(name), "+0x");
	Frame frame = {0};

	if (offset && !offset[3 + strspn(offset + 3, "0123456789abcdef")])
		*offset = '\0';
	if (g_str_equal(module, "inlined"))
		frame.flags = FRAME_INLINED;
	else if (g_str_has_prefix(path_name(module), "perf-") && g_str_has_suffix(module, ".map"))
		frame.kind = FRAME_JIT;
	else if (!g_str_equal(module, "[unknown]"))
		frame.module = profile_add_string(profile, module);
	if (address >> 56 == 0xff || g_str_has_prefix(module, "[kernel"))
		frame.kind = FRAME_KERNEL;
	frame.name = profile_add_string(profile, *name ? name : "[unknown]");
	return profile_add_frame(profile, &frame);
}

/* Adds it to the sample in hand, if the text is a frame. */
static void add_frame(PerfReader *reader, const char *text)
{
	FrameId id = GPOINTER_TO_UINT(g_hash_table_lookup(reader->frame_ids, text));
	g_autofree char *copy = id ? NULL : g_strdup(text);

	if (copy && (id = parse_frame(reader->profile, copy)))
		g_hash_table_insert(reader->frame_ids, g_strdup(text), GUINT_TO_POINTER(id));
	if (id)
		g_array_append_vals(reader->frames,
				    &(PerfFrame){id, g_ascii_strtoull(text, NULL, 16)}, 1);
}

/* With `-F +srcline`, a frame is followed by `  FILE:LINE`, and "(inlined)" moves there. */
static void add_source(PerfReader *reader, char *text)
{
	FrameId *id = &g_array_index(reader->frames, PerfFrame, reader->frames->len - 1).id;
	Frame frame = *profile_frame(reader->profile, *id);

	if (g_str_equal(cut_module(text), "inlined"))
		frame.flags |= FRAME_INLINED;

	char *colon = strrchr(text, ':');

	if (colon && !g_str_has_prefix(text, "??")) {
		frame.line = MIN(g_ascii_strtoull(colon + 1, NULL, 10), G_MAXUINT32);
		*colon = '\0';
		frame.file = profile_add_string(reader->profile, text);
	}
	*id = profile_add_frame(reader->profile, &frame);
}

/* perf does not say where inlined code is, but prints it with the address of a frame that does. */
static StringId module_at(const PerfReader *reader, guint first, guint end)
{
	StringId module = 0;

	for (guint i = first; i < end && !module; i++)
		module = profile_frame(reader->profile,
				       g_array_index(reader->frames, PerfFrame, i).id)
				 ->module;
	return module;
}

static gboolean end_sample(PerfReader *reader, GError **error)
{
	Profile *profile = reader->profile;
	const PerfFrame *frames = (const PerfFrame *)reader->frames->data;
	StringId module = 0;

	if (!reader->has_sample)
		return TRUE;
	for (guint i = reader->frames->len, first = i; i--;) {
		Frame frame = *profile_frame(profile, frames[i].id);

		if (i < first) {
			for (first = i; first && frames[first - 1].address == frames[i].address;)
				first--;
			module = module_at(reader, first, i + 1);
		}
		frame.module = frame.module ?: module;
		reader->sample.stack = profile_add_call(profile, reader->sample.stack,
							profile_add_frame(profile, &frame));
	}
	profile_add_sample(profile, &reader->sample, NULL);
	reader->has_sample = FALSE;
	return read_limits_check_stack(profile, reader->frames->len, error) &&
	       read_limits_check_samples(profile, error) &&
	       read_limits_add_value(&reader->sum, reader->sample.weight, error);
}

static gint64 number_named(const GMatchInfo *match, const char *name, gint64 most)
{
	g_autofree char *text = g_match_info_fetch_named(match, name);

	return text ? CLAMP(g_ascii_strtoll(text, NULL, 10), 0, most) : 0;
}

static void read_time(PerfReader *reader, const GMatchInfo *match)
{
	g_autofree char *fraction = g_match_info_fetch_named(match, "fraction");
	gint64 time = number_named(match, "fraction", SECOND);

	reader->lacks_times |= !fraction;
	for (gsize digits = fraction ? strlen(fraction) : 9; digits < 9; digits++)
		time *= 10;
	time += number_named(match, "seconds", MAX_TIME / SECOND - 1) * SECOND;
	reader->sample.time = reader->sample.wall = time;
	reader->first = MIN(reader->first, time);
	reader->last = MAX(reader->last, time);
}

static gboolean read_event(PerfReader *reader, char *name, gint64 period, GError **error)
{
	char *colon = strrchr(name, ':');

	/* Modifiers, as in "cycles:ppp", are no part of what was measured. */
	if (colon && colon > name && !colon[1 + strspn(colon + 1, "ukhpPGHISDWe")])
		*colon = '\0';

	g_autofree char *type = foreign_event_type(name);
	gboolean is_clock = g_str_equal(name, EVENT_CPU_CLOCK) || g_str_equal(name, "task-clock");
	Event event = {name, is_clock && !period ? "samples" : type,
		       is_clock && period ? "nanoseconds" : "count",
		       .period = is_clock ? period : 0};

	reader->sample.weight = period ?: 1;
	return read_limits_add_event(reader->profile, &event, &reader->sample.event, error);
}

static gboolean begin_sample(PerfReader *reader, const GMatchInfo *match, GError **error)
{
	g_autofree char *comm = g_match_info_fetch_named(match, "comm");
	g_autofree char *event = g_match_info_fetch_named(match, "event");
	g_autofree char *rest = g_match_info_fetch_named(match, "rest");
	LabelsId process = profile_add_label(reader->profile, 0, LABEL_PROCESS, comm);

	if (!*event) /* a report of a fork or a mapping */
		return TRUE;
	reader->has_sample = TRUE;
	reader->sample = (Sample){
		.labels = profile_add_label(reader->profile, process, LABEL_THREAD, comm),
		.pid = number_named(match, "pid", G_MAXUINT32),
		.tid = number_named(match, "tid", G_MAXUINT32),
		.cpu = number_named(match, "cpu", G_MAXUINT32),
		.count = 1,
	};
	read_time(reader, match);
	g_array_set_size(reader->frames, 0);

	/* Without a call graph, the leaf ends this line. */
	if (g_str_has_suffix(rest, ")"))
		add_frame(reader, rest);
	return read_event(reader, event, number_named(match, "period", G_MAXINT64), error);
}

static gboolean read_line(void *data, char *line, GError **error)
{
	PerfReader *reader = data;
	g_autoptr(GMatchInfo) timed = NULL, untimed = NULL;

	if (!read_limits_check_name(line, error))
		return FALSE;
	if (*line == '\t') {
		if (reader->has_sample)
			add_frame(reader, g_strchug(line));
		return TRUE;
	}
	if (g_regex_match(reader->timed, line, 0, &timed) ||
	    g_regex_match(reader->untimed, line, 0, &untimed))
		return end_sample(reader, error) && begin_sample(reader, untimed ?: timed, error);
	if (*line == ' ' && reader->has_sample && reader->frames->len)
		add_source(reader, g_strchug(line));
	else if (*line && *line != '#' && *line != ' ')
		return error_failed(
			error,
			"it is no sample of `perf script`, which must print at least -F comm,tid,event,ip,sym");
	return TRUE;
}

Profile *perf_script_read(Input *input, GError **error)
{
	g_autoptr(Profile) profile = profile_new(PROFILE_TIMED);
	g_autoptr(GRegex) timed = compile(HEADER(TIME)), untimed = compile(HEADER(""));
	g_autoptr(GHashTable) frame_ids =
		g_hash_table_new_full(hash_text, g_str_equal, g_free, NULL);
	g_autoptr(GArray) frames = g_array_new(FALSE, FALSE, sizeof(PerfFrame));
	PerfReader reader = {
		profile, timed, untimed, frame_ids, .frames = frames, .first = G_MAXINT64};

	if (!text_lines_read(input, read_line, &reader, error) || !end_sample(&reader, error))
		return NULL;
	if (reader.lacks_times || !profile_sample_count(profile)) {
		Profile *totals = profile_new(PROFILE_TOTALS);

		profile_merge(totals, profile, NULL);
		return totals;
	}
	profile_set_span(profile, (ProfileSpan){reader.first, reader.last - reader.first});
	return g_steal_pointer(&profile);
}
