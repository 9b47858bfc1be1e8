#include "elf/go/function.h"
#include "elf/go/module.h"

#define FLAG_TOP_FRAME 1
#define FLAG_WRITES_SP 2
#define PCDATA_INLINE_INDEX 2
#define FUNCDATA_INLINE_TREE 3
#define FUNCDATA_INLINE_TREE_1_13 4
/* The largest frame is that of runtime.call1073741824. */
#define DEPTH_MAX (3 << 29)
/* asyncPreempt and rawVforkSyscall pop more than they have pushed. */
#define DEPTH_MIN (-32)
/* No release has had `gofunc`, from which the offsets of inline trees count, before this word. */
#define FIRST_WORD_OF_FUNCTION_DATA 38
#define PROBED_CALLS 16
#define PROBED_FUNCTIONS 2000

struct GoTable {
	const Image *image;
	GoModule module;
	guint64 function_data;
	gboolean knows_inlining;
};

/* A `runtime._func`. The tables of runs are offsets, of which 0 means none. */
typedef struct {
	Span span; /* up to the next function */
	guint32 name, unit, start_line;
	guint32 depths, files, lines, inline_indexes;
	gboolean has_inline_tree;
	guint64 inline_tree;
	guint8 flags;
} Record;

/* A `runtime.inlinedCall`. */
typedef struct {
	guint32 name, start_line;
	guint64 call; /* an address in the caller */
} InlinedCall;

static guint32 word_at(Cursor words, guint64 index, guint32 otherwise)
{
	cursor_bytes(&words, index * 4);
	guint32 word = cursor_u32(&words);

	return words.failed ? otherwise : word;
}

static const char *string_at(Cursor strings, guint32 offset)
{
	cursor_seek(&strings, offset);
	return cursor_string(&strings);
}

/* The entries are pairs of a function's start and its record's offset, and then the end. */
static guint64 entry_field(const GoModule *module, guint64 index)
{
	Cursor entries = module->entries;
	guint size = module->format < GO_1_18 ? 8 : 4;

	cursor_seek(&entries, index * size);
	return cursor_uint(&entries, size) & (G_MAXUINT64 >> 2);
}

static guint64 entry_of(const GoModule *module, guint32 index)
{
	return module->text + entry_field(module, 2ULL * index);
}

static void read_inline_tree(const GoModule *module, Cursor data, guint count, Record *record)
{
	guint index = module->format == GO_1_2 ? FUNCDATA_INLINE_TREE_1_13 : FUNCDATA_INLINE_TREE;
	guint size = module->format < GO_1_18 ? 8 : 4;

	cursor_bytes(&data, -cursor_offset(&data) % size + (guint64)index * size);
	record->inline_tree = cursor_uint(&data, size);
	record->has_inline_tree = index < count && !data.failed &&
				  record->inline_tree != (size == 8 ? 0 : G_MAXUINT32);
}

static gboolean read_record(const GoModule *module, guint32 index, Record *record)
{
	Cursor fields = module->records;

	record->span = (Span){entry_of(module, index), entry_of(module, index + 1)};
	cursor_seek(&fields, entry_field(module, 2ULL * index + 1));
	cursor_bytes(&fields, module->format < GO_1_18 ? 8 : 4); /* the entry again */
	record->name = cursor_u32(&fields);
	cursor_bytes(&fields,
		     8); /* the size of the arguments, and where a recovered panic resumes */
	record->depths = cursor_u32(&fields);
	record->files = cursor_u32(&fields);
	record->lines = cursor_u32(&fields);
	guint32 table_count = cursor_u32(&fields);

	record->unit = module->format >= GO_1_16 ? cursor_u32(&fields) : 0;
	record->start_line = module->format >= GO_1_20 ? cursor_u32(&fields) : 0;
	cursor_bytes(&fields, 1); /* an id */
	record->flags = cursor_u16(&fields) & (module->format >= GO_1_16 ? 0xff : 0);
	guint8 data_count = cursor_u8(&fields);
	Cursor tables = cursor_slice(&fields, table_count * 4ULL);

	record->inline_indexes = word_at(tables, PCDATA_INLINE_INDEX, 0);
	read_inline_tree(module, fields, data_count, record);
	return !fields.failed && record->depths != 0;
}

static GoRuns runs_of(const GoModule *module, const Record *record, guint32 offset)
{
	GoRuns runs = {module->runs, module->quantum, {0, record->span.start}, -1};

	cursor_seek(&runs.code, offset ?: G_MAXUINT64);
	return runs;
}

gboolean go_runs_next(GoRuns *runs)
{
	guint32 change = cursor_uleb(&runs->code);

	/* A change of zero ends the table, except at its start. */
	if (change == 0 && runs->span.start != 0)
		return FALSE;
	guint64 length = (guint64)(guint32)cursor_uleb(&runs->code) * runs->quantum;

	runs->value = (gint32)((guint32)runs->value + ((change >> 1) ^ -(change & 1)));
	runs->span = (Span){runs->span.end, runs->span.end + length};
	return !runs->code.failed && length > 0;
}

/* -1 if the table does not say. */
static gint32 value_at(const GoModule *module, const Record *record, guint32 offset,
		       guint64 address)
{
	for (GoRuns runs = runs_of(module, record, offset); go_runs_next(&runs);)
		if (address < runs.span.end)
			return runs.value;
	return -1;
}

guint32 go_table_count(const GoTable *table)
{
	return table->module.count;
}

guint32 go_table_find(const GoTable *table, guint64 address)
{
	guint32 low = 0, high = table->module.count;

	while (high - low > 1) {
		guint32 middle = low + (high - low) / 2;

		if (entry_of(&table->module, middle) <= address)
			low = middle;
		else
			high = middle;
	}
	return low;
}

/* Before Go 1.17 the table has no flags, and the runtime knew these functions by name. */
static guint8 flags_by_name(const char *name)
{
	static const char *const tops[] = {"goexit", "mstart", "rt0_go", NULL};
	static const char *const switchers[] = {
		"asmcgocall",
		"callCgoMmap",
		"callCgoMunmap",
		"callCgoSigaction",
		"cgocallback_gofunc",
		"cgocallback",
		"clone",
		"gogo",
		"mcall",
		"morestack",
		"nanotime",
		"nanotime1",
		"sigfwd",
		"systemstack",
		"walltime",
		"walltime1",
		NULL,
	};

	if (!g_str_has_prefix(name, "runtime."))
		return 0;
	name += strlen("runtime.");
	return g_strv_contains(tops, name)	  ? FLAG_TOP_FRAME
	       : g_strv_contains(switchers, name) ? FLAG_WRITES_SP
						  : 0;
}

gboolean go_table_get(const GoTable *table, guint32 index, GoFunction *function)
{
	const GoModule *module = &table->module;
	Record record;

	if (!read_record(module, index, &record))
		return FALSE;
	if (module->format < GO_1_18)
		record.flags |= flags_by_name(string_at(module->names, record.name));
	/* Its caller has just called nanotime(), which then destroyed the frame pointer. */
	if (module->format == GO_1_2 &&
	    g_str_equal(string_at(module->names, record.name), "runtime.gcBgMarkWorker.func2"))
		record.flags |= FLAG_TOP_FRAME;
	*function = (GoFunction){
		.span = {record.span.start, record.span.start},
		.name = string_at(module->names, record.name),
		.is_top = record.flags & FLAG_TOP_FRAME,
		.writes_sp = record.flags & FLAG_WRITES_SP,
		.depths = runs_of(module, &record, record.depths),
	};
	for (GoRuns runs = function->depths; go_runs_next(&runs);) {
		if (runs.value < DEPTH_MIN || runs.value > DEPTH_MAX ||
		    runs.span.end > record.span.end)
			return FALSE;
		function->span.end = runs.span.end;
	}
	return function->span.start < function->span.end;
}

static SourceFrame frame_at(const GoModule *module, const Record *record, guint32 name,
			    guint32 start_line, guint64 address)
{
	gint32 file = value_at(module, record, record->files, address);
	gint32 line = value_at(module, record, record->lines, address);
	guint32 path = word_at(module->units, (guint64)record->unit + (guint32)file, G_MAXUINT32);

	return (SourceFrame){
		.name = string_at(module->names, name),
		.file = file < 0 ? "" : string_at(module->files, path),
		.line = MAX(line, 0),
		.start_line = start_line,
	};
}

static gboolean read_inlined(const GoTable *table, const Record *record, gint32 index,
			     InlinedCall *inlined)
{
	const GoModule *module = &table->module;
	gboolean is_short = module->format >= GO_1_20;

	if (index < 0 || !record->has_inline_tree)
		return FALSE;

	Cursor node = image_at(table->image, table->function_data + record->inline_tree);

	cursor_bytes(&node, is_short ? index * 16ULL + 4 : index * 20ULL + 12);
	inlined->name = cursor_u32(&node);
	inlined->call = record->span.start + cursor_u32(&node);
	inlined->start_line = is_short ? cursor_u32(&node) : 0;
	return !node.failed && span_has(record->span, inlined->call) &&
	       *string_at(module->names, inlined->name);
}

/* A real call names a whole string, and is made from a caller that comes earlier in the tree. */
static gboolean is_credible(const GoTable *table, const Record *record, gint32 index)
{
	const GoModule *module = &table->module;
	InlinedCall inlined;

	return read_inlined(table, record, index, &inlined) && inlined.name &&
	       (module->format == GO_1_2 || !*string_at(module->names, inlined.name - 1)) &&
	       value_at(module, record, record->inline_indexes, inlined.call) < index;
}

/* Whether the first functions' inline trees make sense, read as we would read them. */
static gboolean probe_inlining(const GoTable *table)
{
	const GoModule *module = &table->module;
	guint probed = 0, credible = 0;
	Record record;

	for (guint32 i = 0; i < MIN(module->count, PROBED_FUNCTIONS) && probed < PROBED_CALLS;
	     i++) {
		if (!read_record(module, i, &record))
			continue;

		GoRuns runs = runs_of(module, &record, record.inline_indexes);

		while (go_runs_next(&runs) && runs.value < 0)
			continue;
		probed += runs.value >= 0;
		credible += is_credible(table, &record, runs.value);
	}
	return credible * 4 >= probed * 3;
}

/* `moduledata` changes under one magic number, so its words are tried, not counted. */
static gboolean find_inlining(GoTable *table)
{
	if (table->module.format < GO_1_18)
		return probe_inlining(table);
	for (guint i = FIRST_WORD_OF_FUNCTION_DATA; i < GO_MODULE_WORDS; i++) {
		table->function_data = table->module.words[i];
		if (probe_inlining(table))
			return TRUE;
	}
	return FALSE;
}

GoTable *go_table_new(const Image *image)
{
	GoTable table = {.image = image};

	if (!go_module_find(image, &table.module))
		return NULL;
	table.knows_inlining = find_inlining(&table);
	return g_memdup2(&table, sizeof(table));
}

void go_table_free(GoTable *table)
{
	g_free(table);
}

gboolean go_layout_is_unknown(const Image *image, const GoTable *table)
{
	return table ? !table->knows_inlining : go_module_is_expected(image);
}

guint go_table_frames(const GoTable *table, guint64 address, SourceFrame frames[GO_FRAMES_MAX])
{
	const GoModule *module = &table->module;
	InlinedCall inlined;
	Record record;
	guint count = 0;

	if (!read_record(module, go_table_find(table, address), &record) ||
	    !span_has(record.span, address) ||
	    value_at(module, &record, record.depths, address) == -1 ||
	    !*string_at(module->names, record.name))
		return 0;
	/* The line might be that of a function which was inlined here. */
	if (!table->knows_inlining) {
		frames[0] = (SourceFrame){string_at(module->names, record.name), "", 0, 0};
		return 1;
	}
	for (; count < GO_FRAMES_MAX - 1 &&
	       read_inlined(table, &record,
			    value_at(module, &record, record.inline_indexes, address), &inlined);
	     address = inlined.call)
		frames[count++] =
			frame_at(module, &record, inlined.name, inlined.start_line, address);
	frames[count++] = frame_at(module, &record, record.name, record.start_line, address);
	return count;
}
