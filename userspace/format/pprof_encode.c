#include "format/pprof.h"

#include <string.h>

#include "base/hash.h"
#include "base/interner.h"
#include "format/gzip.h"
#include "format/measure.h"
#include "format/pprof_mappings.h"
#include "format/protobuf.h"
#include "pprof.pb-c.h"

#define KERNEL_MAPPING "[kernel.kallsyms]"

/* A link in a run of frames that share one location, from the innermost outwards. */
typedef struct {
	guint32 inner;
	FrameId frame;
	guint32 location;
} SampleRun;

/* A stack's leaf location, and the stack that is left below it. */
typedef struct {
	guint32 location, mapping;
	StackId rest;
} Step;

typedef struct {
	StackId stack;
	guint32 labels, attributes, pid, tid, unused;
} SampleKey;

typedef struct {
	const Profile *profile;
	const PprofOptions *options;
	GArray *measures;
	Parts *parts;
	GPtrArray *strings, *mappings, *locations, *functions;
	GHashTable *string_ids;
	guint32 *string_of;    /* by StringId */
	Step *step_of;	       /* by StackId */
	GPtrArray *label_sets; /* GBytes of Labels, already in the file's string ids */
	GHashTable *label_set_ids;
	guint32 *label_set_of; /* by LabelsId; one more than the index */
	Interner runs, mapping_keys, function_keys, sample_keys;
	GArray *values; /* for each of `sample_keys`, one for each measure */
	GArray *mapping_uses;
	/* Of the sample in hand. */
	GArray *path, *labels;
	GPtrArray *label_list;
} Writer;

static guint32 add_text(Writer *writer, const char *text)
{
	void *id;

	if (g_hash_table_lookup_extended(writer->string_ids, text, NULL, &id))
		return GPOINTER_TO_UINT(id);
	g_hash_table_insert(writer->string_ids, (char *)text,
			    GUINT_TO_POINTER(writer->strings->len));
	g_ptr_array_add(writer->strings, (char *)text);
	return writer->strings->len - 1;
}

static guint32 add_string(Writer *writer, StringId id)
{
	if (id && !writer->string_of[id])
		writer->string_of[id] = add_text(writer, profile_string(writer->profile, id));
	return writer->string_of[id];
}

static guint64 add_mapping(Writer *writer, const Frame *frame)
{
	guint32 key[] = {add_string(writer, frame->module), add_string(writer, frame->build_id)};

	if (!frame->module && frame->kind == FRAME_KERNEL)
		key[0] = add_text(writer, KERNEL_MAPPING);
	if (!key[0] && !key[1])
		return 0;

	guint32 index = interner_add(&writer->mapping_keys, key);

	if (index == writer->mappings->len) {
		Pprof__Mapping *mapping = parts_message(writer->parts, &pprof__mapping__descriptor);

		mapping->id = index + 1;
		mapping->filename = key[0];
		mapping->build_id = key[1];
		/* Or pprof looks for the binary, and asks a server for symbols. */
		mapping->has_functions = mapping->has_filenames = TRUE;
		mapping->has_line_numbers = mapping->has_inline_frames = TRUE;
		g_ptr_array_add(writer->mappings, mapping);
		g_array_set_size(writer->mapping_uses, mapping->id + 1);
	}

	Pprof__Mapping *mapping = writer->mappings->pdata[index];

	mapping->memory_limit = MAX(mapping->memory_limit, (frame->address | 0xfff) + 1);
	return mapping->id;
}

/* With no system name, pprof leaves a name as it is. */
static guint64 add_function(Writer *writer, const Frame *frame)
{
	guint32 key[] = {add_string(writer, frame->name), add_string(writer, frame->file),
			 frame->start_line, 0};
	guint32 index = interner_add(&writer->function_keys, key);

	if (index == writer->functions->len) {
		Pprof__Function *function =
			parts_message(writer->parts, &pprof__function__descriptor);

		function->id = index + 1;
		function->name = key[0];
		function->filename = key[1];
		function->start_line = frame->start_line;
		g_ptr_array_add(writer->functions, function);
	}
	return index + 1;
}

static guint32 add_location(Writer *writer, StackId stack, guint length)
{
	Pprof__Location *location = parts_message(writer->parts, &pprof__location__descriptor);

	location->line = parts_array(writer->parts, length, sizeof(void *));
	while (location->n_line < length) {
		StackNode node = profile_stack(writer->profile, stack);
		const Frame *frame = profile_frame(writer->profile, node.frame);
		Pprof__Line *line = parts_message(writer->parts, &pprof__line__descriptor);

		location->line[location->n_line++] = line;
		line->function_id = add_function(writer, frame);
		line->line = frame->line;
		line->kind = frame->kind;
		line->flags = frame->flags;
		if (location->n_line < length) {
			line->flags &= ~FRAME_INLINED;
		} else {
			location->mapping_id = add_mapping(writer, frame);
			location->address = frame->address;
		}
		stack = node.caller;
	}
	g_ptr_array_add(writer->locations, location);
	return location->id = writer->locations->len;
}

/* Longer runs of inlined frames are split, so that a location stays cheap to find and write. */
#define MAX_RUN 128

static Step take_step(Writer *writer, StackId stack)
{
	Step *step = &writer->step_of[stack];
	guint32 index = G_MAXUINT32, length = 0;

	if (step->location)
		return *step;
	for (step->rest = stack; step->rest && length < MAX_RUN;) {
		StackNode node = profile_stack(writer->profile, step->rest);

		index = interner_add(&writer->runs,
				     &(SampleRun){.inner = index, .frame = node.frame});
		length++;
		step->rest = node.caller;
		if (!(profile_frame(writer->profile, node.frame)->flags & FRAME_INLINED))
			break;
	}

	SampleRun *run = interner_at(&writer->runs, index);

	if (!run->location)
		run->location = add_location(writer, stack, length);
	step->location = run->location;
	step->mapping =
		((Pprof__Location *)writer->locations->pdata[run->location - 1])->mapping_id;
	return *step;
}

static guint32 add_label_set(Writer *writer, LabelsId id)
{
	if (writer->label_set_of[id])
		return writer->label_set_of[id] - 1;

	guint length, count = 0;
	const Label *labels = profile_labels(writer->profile, id, &length);
	Label *kept = g_new(Label, length + 1);

	for (guint i = 0; i < length; i++)
		if (!writer->options->labels ||
		    g_strv_contains(writer->options->labels,
				    profile_string(writer->profile, labels[i].key)))
			kept[count++] = (Label){add_string(writer, labels[i].key),
						add_string(writer, labels[i].value)};

	g_autoptr(GBytes) set = g_bytes_new_take(kept, count * sizeof(Label));

	if (!g_hash_table_contains(writer->label_set_ids, set)) {
		g_ptr_array_add(writer->label_sets, g_bytes_ref(set));
		g_hash_table_insert(writer->label_set_ids, set,
				    GUINT_TO_POINTER(writer->label_sets->len));
	}
	writer->label_set_of[id] =
		GPOINTER_TO_UINT(g_hash_table_lookup(writer->label_set_ids, set));
	return writer->label_set_of[id] - 1;
}

static void add_label(Writer *writer, Label text, guint32 number)
{
	Pprof__Label label = PPROF__LABEL__INIT;

	for (guint i = 0; i < writer->labels->len; i++)
		if (g_array_index(writer->labels, Pprof__Label, i).key == text.key)
			return;
	label.key = text.key;
	label.str = text.value;
	label.num = number;
	g_array_append_val(writer->labels, label);
}

static void list_labels(Writer *writer, const SampleKey *key)
{
	const guint32 sets[] = {key->labels, key->attributes};

	g_array_set_size(writer->labels, 0);
	for (gsize set = 0, size; set < G_N_ELEMENTS(sets); set++) {
		const Label *labels = g_bytes_get_data(writer->label_sets->pdata[sets[set]], &size);

		for (gsize i = 0; i < size / sizeof(Label); i++)
			add_label(writer, labels[i], 0);
	}
	if (key->pid)
		add_label(writer, (Label){.key = add_text(writer, "pid")}, key->pid);
	if (key->tid)
		add_label(writer, (Label){.key = add_text(writer, "tid")}, key->tid);
	g_ptr_array_set_size(writer->label_list, (gint)writer->labels->len);
	for (guint i = 0; i < writer->labels->len; i++)
		writer->label_list->pdata[i] = &g_array_index(writer->labels, Pprof__Label, i);
}

/* Returns how many `path` then holds. `user` is a number from 1 that no other sample has. */
static guint list_locations(Writer *writer, StackId stack, guint32 user)
{
	guint count = 0;

	for (Step step = {.rest = stack}; step.rest; count++) {
		step = take_step(writer, step.rest);

		MappingUse *use = &g_array_index(writer->mapping_uses, MappingUse, step.mapping);

		*use = (MappingUse){use->samples + (use->last_user != user), user};
		if (count == writer->path->len)
			g_array_set_size(writer->path, 2 * count + 64);
		g_array_index(writer->path, guint64, count) = step.location;
	}
	return count;
}

static gint64 *values_at(const Writer *writer, guint32 index)
{
	return &g_array_index(writer->values, gint64, (gsize)index * writer->measures->len);
}

/* FALSE if their stacks pass the options' limit. */
static gboolean pack_samples(Writer *writer, Pprof__Profile *file)
{
	Pprof__Sample sample = PPROF__SAMPLE__INIT;
	gsize stack_bytes = 0;

	file->n_sample = writer->sample_keys.length;
	file->sample = parts_array(writer->parts, file->n_sample, sizeof(*file->sample));
	for (guint32 i = 0; i < file->n_sample; i++) {
		const SampleKey *key = interner_at(&writer->sample_keys, i);

		sample.n_location_id = list_locations(writer, key->stack, i + 1);
		sample.location_id = (guint64 *)writer->path->data;
		stack_bytes += sample.n_location_id * sizeof(*sample.location_id);
		if (writer->options->max_bytes && stack_bytes > writer->options->max_bytes)
			return FALSE;
		list_labels(writer, key);
		sample.n_label = writer->label_list->len;
		sample.label = (Pprof__Label **)writer->label_list->pdata;
		sample.n_value = writer->measures->len;
		sample.value = values_at(writer, i);
		file->sample[i].data =
			parts_array(writer->parts, pprof__sample__get_packed_size(&sample), 1);
		file->sample[i].len = pprof__sample__pack(&sample, file->sample[i].data);
	}
	return TRUE;
}

static void add_sample(Writer *writer, const Sample *sample)
{
	if (!measures_of_event(writer->measures, sample->event, MEASURE_WEIGHT))
		return;

	gboolean ids = !writer->options->without_ids;
	SampleKey key = {sample->stack,
			 add_label_set(writer, sample->labels),
			 add_label_set(writer, sample->attributes),
			 ids ? sample->pid : 0,
			 ids ? sample->tid : 0,
			 0};
	guint32 index = interner_add(&writer->sample_keys, &key);

	g_array_set_size(writer->values, writer->sample_keys.length * writer->measures->len);
	for (guint i = 0; i < writer->measures->len; i++)
		values_at(writer, index)[i] +=
			measure_value(measures_at(writer->measures, i), sample);
}

static Pprof__ValueType *new_type(Writer *writer, const char *name, const char *unit)
{
	Pprof__ValueType *type = parts_message(writer->parts, &pprof__value_type__descriptor);

	type->type = add_text(writer, name);
	type->unit = add_text(writer, unit);
	return type;
}

static void add_event(Writer *writer, Pprof__Profile *file, const Event *event)
{
	Pprof__Event *added = parts_message(writer->parts, &pprof__event__descriptor);

	added->name = add_text(writer, event->name);
	added->period = event->period;
	added->precise = event->precise;
	added->is_gauge = event->is_gauge;
	added->counter = parts_array(writer->parts, EVENT_MAX_COUNTERS, sizeof(gint64));
	for (guint i = 0; i < event->counter_count; i++)
		added->counter[added->n_counter++] = add_text(writer, event->counters[i]);
	file->event[file->n_event++] = added;
	if (event->precise) {
		char *comment =
			g_strdup_printf("%s: precise level %u", event->name, event->precise);

		parts_keep(writer->parts, comment);
		if (!g_strv_contains(profile_comments(writer->profile), comment))
			file->comment[file->n_comment++] = add_text(writer, comment);
	}
}

static void describe(Writer *writer, Pprof__Profile *file)
{
	const char *const *comments = profile_comments(writer->profile);
	const Measure *usual = measures_usual(writer->measures);
	guint count = writer->measures->len;

	file->comment = parts_array(writer->parts, g_strv_length((char **)comments) + count,
				    sizeof(gint64));
	for (; *comments; comments++)
		file->comment[file->n_comment++] = add_text(writer, *comments);
	file->sample_type = parts_array(writer->parts, MAX(count, 2), sizeof(void *));
	file->event = parts_array(writer->parts, count, sizeof(void *));
	if (!usual) {
		file->sample_type[file->n_sample_type++] = new_type(writer, "samples", "count");
		file->period_type = new_type(writer, "cpu", "nanoseconds");
		file->sample_type[file->n_sample_type++] = file->period_type;
		return;
	}
	for (guint i = 0; i < count; i++) {
		const Measure *measure = measures_at(writer->measures, i);

		file->sample_type[file->n_sample_type++] =
			new_type(writer, measure->type, measure->unit);
		if (measure->role == MEASURE_COUNT)
			add_event(writer, file, profile_event(writer->profile, measure->event));
	}
	file->period_type = new_type(writer, usual->type, usual->unit);
	file->period = profile_event(writer->profile, usual->event)->period;
	file->default_sample_type = add_text(
		writer, writer->options->sample_type ? writer->options->sample_type : usual->type);
}

static GBytes *pack(Writer *writer)
{
	Pprof__Profile file = PPROF__PROFILE__INIT;
	ProfileSpan span =
		writer->options->span ? *writer->options->span : profile_span(writer->profile);
	const PprofSides *sides = writer->options->sides;

	if (!pack_samples(writer, &file))
		return NULL;
	describe(writer, &file);
	if (sides) {
		file.diff = parts_message(writer->parts, &pprof__diff__descriptor);
		file.diff->after = parts_bytes(writer->parts, g_bytes_ref(sides->profile));
		file.diff->before = parts_bytes(writer->parts, g_bytes_ref(sides->base));
		file.diff->normalize = sides->normalize;
	}
	file.bound = profile_bound(writer->profile);
	file.time_nanos = span.start;
	file.duration_nanos = span.duration;
	file.n_mapping = writer->mappings->len;
	file.mapping = (Pprof__Mapping **)writer->mappings->pdata;
	file.n_location = writer->locations->len;
	file.location = (Pprof__Location **)writer->locations->pdata;
	file.n_function = writer->functions->len;
	file.function = (Pprof__Function **)writer->functions->pdata;
	file.n_string_table = writer->strings->len;
	file.string_table = (char **)writer->strings->pdata;
	pprof_put_program_first(&file, (const MappingUse *)writer->mapping_uses->data);
	return protobuf_pack(&file.base);
}

static void writer_init(Writer *writer, const Profile *profile, const PprofOptions *options)
{
	*writer = (Writer){
		.profile = profile,
		.options = options,
		.measures = measures_list(profile, options->event),
		.parts = parts_new(),
		.strings = g_ptr_array_new(),
		.mappings = g_ptr_array_new(),
		.locations = g_ptr_array_new(),
		.functions = g_ptr_array_new(),
		.string_ids = g_hash_table_new(hash_text, g_str_equal),
		.label_sets = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref),
		.label_set_ids = g_hash_table_new(g_bytes_hash, g_bytes_equal),
		.path = g_array_new(FALSE, FALSE, sizeof(guint64)),
		.values = g_array_new(FALSE, TRUE, sizeof(gint64)),
		.mapping_uses = g_array_set_size(g_array_new(FALSE, TRUE, sizeof(MappingUse)), 1),
		.labels = g_array_new(FALSE, FALSE, sizeof(Pprof__Label)),
		.label_list = g_ptr_array_new(),
	};
	writer->string_of =
		parts_array(writer->parts, profile_string_count(profile), sizeof(guint32));
	writer->step_of = parts_array(writer->parts, profile_stack_count(profile), sizeof(Step));
	writer->label_set_of =
		parts_array(writer->parts, profile_labels_count(profile), sizeof(guint32));
	interner_init(&writer->runs, sizeof(SampleRun), G_STRUCT_OFFSET(SampleRun, location));
	interner_init(&writer->mapping_keys, 2 * sizeof(guint32), 2 * sizeof(guint32));
	interner_init(&writer->function_keys, 4 * sizeof(guint32), 4 * sizeof(guint32));
	interner_init(&writer->sample_keys, sizeof(SampleKey), sizeof(SampleKey));
	add_text(writer, "");
}

static void writer_clear(Writer *writer)
{
	GPtrArray *lists[] = {writer->strings,	 writer->mappings,   writer->locations,
			      writer->functions, writer->label_sets, writer->label_list};
	GArray *arrays[] = {writer->measures, writer->path, writer->values, writer->mapping_uses,
			    writer->labels};

	parts_free(writer->parts);
	for (gsize i = 0; i < G_N_ELEMENTS(lists); i++)
		g_ptr_array_unref(lists[i]);
	for (gsize i = 0; i < G_N_ELEMENTS(arrays); i++)
		g_array_unref(arrays[i]);
	g_hash_table_unref(writer->string_ids);
	g_hash_table_unref(writer->label_set_ids);
	interner_clear(&writer->runs);
	interner_clear(&writer->mapping_keys);
	interner_clear(&writer->function_keys);
	interner_clear(&writer->sample_keys);
}

GBytes *pprof_encode(const Profile *profile, const PprofOptions *options)
{
	guint32 end = profile_sample_count(profile);
	Writer writer;

	if (options->count)
		end = MIN(end, (guint64)options->first + options->count);
	writer_init(&writer, profile, options);
	for (guint32 i = options->count ? options->first : 0; i < end; i++)
		add_sample(&writer, profile_sample(profile, i));

	g_autoptr(GBytes) raw = pack(&writer);

	writer_clear(&writer);
	return options->raw || !raw ? g_steal_pointer(&raw) : gzip_compress(raw);
}
