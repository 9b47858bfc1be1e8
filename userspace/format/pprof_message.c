#include "format/pprof_message.h"

#include <string.h>

#include "base/error.h"
#include "base/interner.h"
#include "format/read_limits.h"

/* More than the deepest stack and the most labels take. */
#define MAX_SAMPLE_BYTES (1U << 20)
#define IS_KERNEL_ADDRESS(address) ((address) >> 56 == 0xff)

/* Which of a sample's values make up one event. */
typedef struct {
	guint weight;
	gboolean counted; /* the value before the weight is a sample count */
	gboolean has_sample;
} EventValues;

typedef struct {
	const Pprof__Profile *file;
	Profile *profile;
	StringId *strings;
	gboolean bad_string;
	GHashTable *mappings, *functions;
	GHashTable *locations;		       /* id -> GArray of FrameIds, outermost first */
	EventValues columns[MAX_SAMPLE_TYPES]; /* by event */
	guint64 sums[MAX_SAMPLE_TYPES];
	gboolean has_counts; /* sample types may be read as counts and counters */
	guint64 frames_read;
	Interner nodes; /* of the samples before `counted`, once there could be too many */
	guint32 counted;
} PprofReader;

/* An index out of range is noted, and reported once at the end. */
static StringId string_id(PprofReader *reader, gint64 index)
{
	if ((guint64)index < reader->file->n_string_table)
		return reader->strings[index];
	reader->bad_string = TRUE;
	return 0;
}

static const char *text(PprofReader *reader, gint64 index)
{
	return profile_string(reader->profile, string_id(reader, index));
}

static gboolean read_strings(PprofReader *reader, GError **error)
{
	const Pprof__Profile *file = reader->file;

	if (!file->n_string_table || *file->string_table[0] || !file->n_sample_type)
		return error_failed(error, "it is neither folded text nor a pprof profile");
	for (gsize i = 0; i < file->n_string_table; i++) {
		if (!read_limits_check_name(file->string_table[i], error))
			return FALSE;
		reader->strings[i] = profile_add_string(reader->profile, file->string_table[i]);
	}
	/* A comment is copied each time that it is named. */
	for (gsize i = 0, bytes = 0; i < file->n_comment && bytes < MAX_NAME_BYTES; i++) {
		profile_add_comment(reader->profile, text(reader, file->comment[i]));
		bytes += strlen(text(reader, file->comment[i])) + 1;
	}
	return TRUE;
}

static gboolean add_by_id(GHashTable *table, guint64 *id, void *value, const char *what,
			  GError **error)
{
	if (!g_hash_table_insert(table, id, value) || !*id)
		return error_failed(error, "the %s id %" G_GUINT64_FORMAT " is zero or used twice",
				    what, *id);
	return TRUE;
}

/* What the frames of a location share. */
static Frame locate(PprofReader *reader, const Pprof__Location *location)
{
	const Pprof__Mapping *mapping =
		g_hash_table_lookup(reader->mappings, &location->mapping_id);
	Frame frame = {.address = location->address};

	if (mapping) {
		frame.module = string_id(reader, mapping->filename);
		frame.build_id = string_id(reader, mapping->build_id);
		if (frame.address >= mapping->memory_start)
			frame.address += mapping->file_offset - mapping->memory_start;
	}
	if (IS_KERNEL_ADDRESS(location->address) || IS_KERNEL_ADDRESS(frame.address) ||
	    !strncmp(profile_string(reader->profile, frame.module), "[kernel", strlen("[kernel"))) {
		frame.kind = FRAME_KERNEL;
		frame.address = 0;
	}
	return frame;
}

static StringId name_by_address(PprofReader *reader, const Frame *frame)
{
	const char *path = profile_string(reader->profile, frame->module);
	const char *slash = memrchr(path, '/', strnlen(path, PATH_MAX));

	if (frame->kind == FRAME_KERNEL)
		return profile_add_string(reader->profile, "[unknown]");

	g_autofree char *name =
		g_strdup_printf("%.255s%s0x%" G_GINT64_MODIFIER "x", slash ? slash + 1 : path,
				*path ? "+" : "", frame->address);

	return profile_add_string(reader->profile, name);
}

static gboolean read_location(PprofReader *reader, Pprof__Location *location, GError **error)
{
	GArray *frames = g_array_new(FALSE, FALSE, sizeof(FrameId));
	Frame shared = locate(reader, location);

	if (!add_by_id(reader->locations, &location->id, frames, "location", error))
		return FALSE;
	for (gsize i = MAX(location->n_line, 1); i--;) {
		const Pprof__Line *line = location->n_line ? location->line[i] : NULL;
		Frame frame = shared;

		if (line && line->function_id) {
			const Pprof__Function *function =
				g_hash_table_lookup(reader->functions, &line->function_id);

			if (!function)
				return error_failed(error, "a location names a missing function");
			frame.name = string_id(reader, function->name);
			if (!frame.name)
				frame.name = string_id(reader, function->system_name);
			frame.file = string_id(reader, function->filename);
			frame.line = CLAMP(line->line, 0, G_MAXUINT32);
			frame.start_line = CLAMP(function->start_line, 0, G_MAXUINT32);
			if (line->kind && line->kind < FRAME_KIND_COUNT)
				frame.kind = line->kind;
			frame.flags =
				line->flags & (FRAME_INLINED | FRAME_COMPILED | FRAME_RUNTIME);
		}
		if (frames->len)
			frame.flags |= FRAME_INLINED;
		if (!frame.name)
			frame.name = name_by_address(reader, &frame);
		g_array_append_vals(frames, &(FrameId){profile_add_frame(reader->profile, &frame)},
				    1);
	}
	return TRUE;
}

static gboolean read_tables(PprofReader *reader, GError **error)
{
	const Pprof__Profile *file = reader->file;

	for (gsize i = 0; i < file->n_mapping; i++)
		if (!add_by_id(reader->mappings, &file->mapping[i]->id, file->mapping[i], "mapping",
			       error))
			return FALSE;
	for (gsize i = 0; i < file->n_function; i++)
		if (!add_by_id(reader->functions, &file->function[i]->id, file->function[i],
			       "function", error))
			return FALSE;
	for (gsize i = 0; i < file->n_location; i++)
		if (!read_location(reader, file->location[i], error))
			return FALSE;
	return TRUE;
}

Pprof__Sample *pprof_message_sample(ProtobufCBinaryData bytes, GError **error)
{
	Pprof__Sample *sample = bytes.len > MAX_SAMPLE_BYTES
					? NULL
					: pprof__sample__unpack(NULL, bytes.len, bytes.data);

	if (!sample)
		(void)error_failed(error, "a sample is damaged, or over the limit of %u MiB",
				   MAX_SAMPLE_BYTES >> 20);
	return sample;
}

/* Whether the sample types are exactly those of the events that the file describes. */
static gboolean events_fit(const Pprof__Profile *file)
{
	gsize at = 0;

	for (gsize i = 0; i < file->n_event; i++) {
		if (file->event[i]->n_counter > EVENT_MAX_COUNTERS)
			return FALSE;
		at += 2 + file->event[i]->n_counter;
	}
	return at == file->n_sample_type;
}

static gboolean is_type(PprofReader *reader, guint index, const char *type, const char *unit)
{
	return g_str_equal(text(reader, reader->file->sample_type[index]->type), type) &&
	       g_str_equal(text(reader, reader->file->sample_type[index]->unit), unit);
}

static void add_event(PprofReader *reader, Event event, EventValues column)
{
	const Pprof__ValueType *type = reader->file->sample_type[column.weight];
	const Pprof__ValueType *period_type = reader->file->period_type;
	guint32 index = profile_event_count(reader->profile);
	g_autoptr(GString) name = g_string_new(event.name ? event.name : text(reader, type->type));

	event.type = text(reader, type->type);
	event.unit = text(reader, type->unit);
	if (!event.period && period_type &&
	    is_type(reader, column.weight, text(reader, period_type->type),
		    text(reader, period_type->unit)))
		event.period = reader->file->period;
	/* Two sample types of one name must stay apart. */
	for (event.name = name->str; profile_add_event(reader->profile, &event) < index;)
		event.name = g_string_append_c(name, '\'')->str;
	reader->columns[index] = column;
}

static void add_described_events(PprofReader *reader)
{
	for (guint i = 0, at = 0; i < reader->file->n_event; i++) {
		const Pprof__Event *described = reader->file->event[i];
		Event event = {.name = text(reader, described->name),
			       .period = described->period,
			       .precise = described->precise,
			       .is_gauge = described->is_gauge,
			       .counter_count = described->n_counter};

		for (guint j = 0; j < event.counter_count; j++)
			event.counters[j] = text(reader, described->counter[j]);
		add_event(reader, event, (EventValues){.weight = at + 1, .counted = TRUE});
		at += 2 + event.counter_count;
	}
}

static gboolean read_events(PprofReader *reader, GError **error)
{
	const Pprof__Profile *file = reader->file;
	guint usual = file->n_sample_type - 1;

	if (file->n_sample_type > MAX_SAMPLE_TYPES)
		return error_failed(error, "it has %zu sample types; the limit is %u",
				    file->n_sample_type, MAX_SAMPLE_TYPES);
	if (reader->has_counts && events_fit(file)) {
		add_described_events(reader);
		return TRUE;
	}
	if (reader->has_counts && file->n_sample_type == 2 &&
	    is_type(reader, 0, "samples", "count") && is_type(reader, 1, "cpu", "nanoseconds")) {
		add_event(reader, (Event){.name = EVENT_CPU_CLOCK},
			  (EventValues){.weight = 1, .counted = TRUE});
		return TRUE;
	}
	for (guint i = 0; file->default_sample_type && i < file->n_sample_type; i++)
		if (text(reader, file->sample_type[i]->type) ==
		    text(reader, file->default_sample_type))
			usual = i;
	add_event(reader, (Event){0}, (EventValues){.weight = usual});
	for (guint i = 0; i < file->n_sample_type; i++)
		if (i != usual)
			add_event(reader, (Event){0}, (EventValues){.weight = i});
	return TRUE;
}

static gboolean read_stack(PprofReader *reader, const Pprof__Sample *sample, StackId *stack,
			   GError **error)
{
	guint depth = 0;

	for (gsize i = sample->n_location_id; i--;) {
		const GArray *frames =
			g_hash_table_lookup(reader->locations, &sample->location_id[i]);

		if (!frames)
			return error_failed(error, "a sample names a missing location");
		depth += frames->len;
		if (depth > MAX_DEPTH)
			return error_failed(error, "a stack is deeper than the limit of %u frames",
					    MAX_DEPTH);
		for (guint j = 0; j < frames->len; j++)
			*stack = profile_add_call(reader->profile, *stack,
						  g_array_index(frames, FrameId, j));
	}
	reader->frames_read += depth;
	if (reader->frames_read > MAX_FRAMES_READ)
		return error_failed(error, "its stacks pass the limit of %u frames in all",
				    MAX_FRAMES_READ);
	return TRUE;
}

static void add_nodes(PprofReader *reader, const Sample *sample)
{
	const char *process = profile_label(reader->profile, sample->labels, LABEL_PROCESS);

	for (StackId stack = sample->stack; stack && *process;
	     stack = profile_stack(reader->profile, stack).caller) {
		guint32 before = reader->nodes.length;

		if (interner_add(&reader->nodes, (guint64[]){(guintptr)process, stack}) < before)
			break;
	}
}

/* A stack is drawn once for each process name that has it, so each time counts. */
static gboolean count_nodes(PprofReader *reader, GError **error)
{
	const Profile *profile = reader->profile;

	while (reader->frames_read > MAX_STACK_NODES && reader->nodes.length <= MAX_STACK_NODES &&
	       reader->counted < profile_sample_count(profile))
		add_nodes(reader, profile_sample(profile, reader->counted++));
	return MAX(reader->nodes.length, profile_stack_count(profile)) <= MAX_STACK_NODES ||
	       error_failed(error, "the call tree passes the limit of %u nodes", MAX_STACK_NODES);
}

/* A key's first value is kept. Numbers become text, apart from a pid and a tid. */
static gboolean read_labels(PprofReader *reader, const Pprof__Sample *from, Sample *sample,
			    GError **error)
{
	Label labels[MAX_LABELS];
	guint count = 0;

	if (from->n_label > MAX_LABELS)
		return error_failed(error, "a sample has %zu labels; the limit is %u",
				    from->n_label, MAX_LABELS);
	for (gsize i = 0; i < from->n_label; i++) {
		const Pprof__Label *source = from->label[i];
		const char *key = text(reader, source->key);
		Label label = {string_id(reader, source->key), string_id(reader, source->str)};
		guint known = 0;
		char number[24];

		if (!label.value && g_str_equal(key, "pid")) {
			sample->pid = source->num;
		} else if (!label.value && g_str_equal(key, "tid")) {
			sample->tid = source->num;
		} else if (!label.value && (source->num || source->num_unit)) {
			g_snprintf(number, sizeof(number), "%" G_GINT64_FORMAT, source->num);
			label.value = profile_add_string(reader->profile, number);
		}
		while (known < count && labels[known].key != label.key)
			known++;
		if (label.key && label.value && known == count)
			labels[count++] = label;
	}
	sample->labels = profile_add_labels(reader->profile, labels, count);
	return TRUE;
}

static gboolean add_values(PprofReader *reader, const Pprof__Sample *sample, GError **error)
{
	if (sample->n_value != reader->file->n_sample_type)
		return error_failed(error, "a sample has %zu values for %zu sample types",
				    sample->n_value, reader->file->n_sample_type);
	for (gsize i = 0; i < sample->n_value; i++)
		if (!read_limits_add_value(&reader->sums[i], sample->value[i], error))
			return FALSE;
	return TRUE;
}

/* A diff has negative values, which no count or counter can hold. */
static gboolean counts_fit(const PprofReader *reader, const Sample *sample, const gint64 *weight)
{
	if (weight[-1] < 0 || reader->sums[reader->columns[sample->event].weight - 1] > G_MAXUINT32)
		return FALSE;
	for (guint i = profile_event(reader->profile, sample->event)->counter_count; i; i--)
		if (weight[i] < 0)
			return FALSE;
	return TRUE;
}

static gboolean read_sample(PprofReader *reader, ProtobufCBinaryData bytes, GError **error)
{
	g_autoptr(Pprof__Sample) from = pprof_message_sample(bytes, error);
	Sample sample = {0};

	if (!from || !add_values(reader, from, error) ||
	    !read_stack(reader, from, &sample.stack, error) ||
	    !read_labels(reader, from, &sample, error))
		return FALSE;
	for (; sample.event < profile_event_count(reader->profile); sample.event++) {
		EventValues *column = &reader->columns[sample.event];
		const gint64 *weight = &from->value[column->weight];

		if (column->counted && !counts_fit(reader, &sample, weight)) {
			reader->has_counts = FALSE;
			return FALSE;
		}
		sample.weight = *weight;
		sample.count = column->counted ? weight[-1] : 0;
		/* An event with no sample at all would be taken to have sample counts. */
		if (sample.weight || sample.count || (!column->counted && !column->has_sample))
			profile_add_sample(reader->profile, &sample, (const guint64 *)weight + 1);
		column->has_sample = TRUE;
	}
	return count_nodes(reader, error);
}

static gboolean read_file(PprofReader *reader, GError **error)
{
	if (!read_strings(reader, error) || !read_events(reader, error) ||
	    !read_tables(reader, error))
		return FALSE;
	for (gsize i = 0; i < reader->file->n_sample; i++)
		if (!read_sample(reader, reader->file->sample[i], error))
			return FALSE;
	if (reader->bad_string)
		return error_failed(error, "it refers to a string that it does not hold");
	profile_set_span(reader->profile,
			 (ProfileSpan){CLAMP(reader->file->time_nanos, 0, MAX_TIME),
				       CLAMP(reader->file->duration_nanos, 0, MAX_TIME)});
	if (reader->file->bound <= BOUND_BY_COMMAND)
		profile_set_bound(reader->profile, reader->file->bound);
	return TRUE;
}

/* If `has_counts` proves wrong, it is cleared and the result is NULL with no error. */
static Profile *read_profile(const Pprof__Profile *file, gboolean *has_counts, GError **error)
{
	g_autoptr(Profile) profile = profile_new(PROFILE_TOTALS);
	g_autofree StringId *strings = g_new0(StringId, file->n_string_table + 1);
	g_autoptr(GHashTable) mappings = g_hash_table_new(g_int64_hash, g_int64_equal);
	g_autoptr(GHashTable) functions = g_hash_table_new(g_int64_hash, g_int64_equal);
	g_autoptr(GHashTable) locations = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL,
								(GDestroyNotify)g_array_unref);
	PprofReader reader = {file,
			      profile,
			      strings,
			      .mappings = mappings,
			      .functions = functions,
			      .locations = locations,
			      .has_counts = *has_counts};

	interner_init(&reader.nodes, 2 * sizeof(guint64), 2 * sizeof(guint64));

	gboolean done = read_file(&reader, error);

	interner_clear(&reader.nodes);
	*has_counts = reader.has_counts;
	return done ? g_steal_pointer(&profile) : NULL;
}

Profile *pprof_message_read(const Pprof__Profile *file, GError **error)
{
	gboolean has_counts = TRUE;
	Profile *profile = read_profile(file, &has_counts, error);

	return has_counts ? profile : read_profile(file, &has_counts, error);
}
