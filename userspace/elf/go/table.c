#include "elf/go/function.h"
#include "elf/go/module.h"

#define FLAG_TOP_FRAME 1
#define FLAG_WRITES_SP 2
#define PCDATA_INLINE_INDEX 2
#define FUNCDATA_INLINE_TREE 3
/* The largest frame is that of runtime.call1073741824. */
#define DEPTH_MAX (3 << 29)

struct GoTable {
	GoModule module;
};

/* A `runtime._func`. The tables of runs are offsets, of which 0 means none. */
typedef struct {
	Span span; /* up to the next function */
	guint32 name, unit;
	guint32 depths, files, lines, inline_indexes;
	guint32 inline_tree;
	guint8 flags;
} Record;

GoTable *go_table_new(const Image *image)
{
	GoTable table;

	return go_module_find(image, &table.module) ? g_memdup2(&table, sizeof(table)) : NULL;
}

void go_table_free(GoTable *table)
{
	g_free(table);
}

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

/* The table of functions has pairs of an entry and a record's offset, and a last entry. */
static guint64 entry_of(const GoModule *module, guint32 index)
{
	return module->text + word_at(module->functions, 2ULL * index, 0);
}

static gboolean read_record(const GoModule *module, guint32 index, Record *record)
{
	Cursor fields = module->functions;

	record->span = (Span){entry_of(module, index), entry_of(module, index + 1)};
	cursor_seek(&fields, word_at(module->functions, 2ULL * index + 1, G_MAXUINT32));
	cursor_bytes(&fields, 4); /* the entry again */
	record->name = cursor_u32(&fields);
	cursor_bytes(&fields,
		     8); /* the size of the arguments, and where a recovered panic resumes */
	record->depths = cursor_u32(&fields);
	record->files = cursor_u32(&fields);
	record->lines = cursor_u32(&fields);
	guint32 table_count = cursor_u32(&fields);

	record->unit = cursor_u32(&fields);
	cursor_bytes(&fields, module->is_before_1_20 ? 1 : 5); /* the first line, and an id */
	record->flags = cursor_u16(&fields) & 0xff;
	guint8 data_count = cursor_u8(&fields);
	Cursor tables = cursor_slice(&fields, table_count * 4ULL);
	Cursor data = cursor_slice(&fields, data_count * 4ULL);

	record->inline_indexes = word_at(tables, PCDATA_INLINE_INDEX, 0);
	record->inline_tree = word_at(data, FUNCDATA_INLINE_TREE, G_MAXUINT32);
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

gboolean go_table_get(const GoTable *table, guint32 index, GoFunction *function)
{
	const GoModule *module = &table->module;
	Record record;

	if (!read_record(module, index, &record))
		return FALSE;
	*function = (GoFunction){
		.span = {record.span.start, record.span.start},
		.name = string_at(module->names, record.name),
		.is_top = record.flags & FLAG_TOP_FRAME,
		.writes_sp = record.flags & FLAG_WRITES_SP,
		.depths = runs_of(module, &record, record.depths),
	};
	for (GoRuns runs = function->depths; go_runs_next(&runs);) {
		if (runs.value < 0 || runs.value > DEPTH_MAX || runs.span.end > record.span.end)
			return FALSE;
		function->span.end = runs.span.end;
	}
	return function->span.start < function->span.end;
}

static SourceFrame frame_at(const GoModule *module, const Record *record, guint32 name,
			    guint64 address)
{
	gint32 file = value_at(module, record, record->files, address);
	gint32 line = value_at(module, record, record->lines, address);
	guint32 path = word_at(module->units, (guint64)record->unit + (guint32)file, G_MAXUINT32);

	return (SourceFrame){
		.name = string_at(module->names, name),
		.file = file < 0 ? "" : string_at(module->files, path),
		.line = MAX(line, 0),
	};
}

/* The name of the function that is inlined at an address, and an address in its caller. */
static gboolean read_inlined(const GoModule *module, const Record *record, guint64 address,
			     guint32 *name, guint64 *call)
{
	gint32 index = value_at(module, record, record->inline_indexes, address);
	Cursor node = module->function_data;

	if (index < 0 || record->inline_tree == G_MAXUINT32)
		return FALSE;
	cursor_seek(&node, record->inline_tree + (module->is_before_1_20 ? index * 20ULL + 12
									 : index * 16ULL + 4));
	*name = cursor_u32(&node);
	*call = record->span.start + cursor_u32(&node);
	return !node.failed && span_has(record->span, *call) && *string_at(module->names, *name);
}

guint go_table_frames(const GoTable *table, guint64 address, SourceFrame frames[GO_FRAMES_MAX])
{
	const GoModule *module = &table->module;
	Record record;
	guint count = 0;
	guint32 name;
	guint64 call;

	if (!read_record(module, go_table_find(table, address), &record) ||
	    !span_has(record.span, address) ||
	    value_at(module, &record, record.depths, address) < 0 ||
	    !*string_at(module->names, record.name))
		return 0;
	for (; count < GO_FRAMES_MAX - 1 && read_inlined(module, &record, address, &name, &call);
	     address = call)
		frames[count++] = frame_at(module, &record, name, address);
	frames[count++] = frame_at(module, &record, record.name, address);
	return count;
}
