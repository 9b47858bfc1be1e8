#include "runtime/v8/functions.h"

#include "runtime/v8/positions.h"

/* These have been the same in every version that is known. */
#define INTERPRETER_DATA_BYTECODE 8
#define SCRIPT_SOURCE 8
#define SCRIPT_NAME 16
#define SCRIPT_LINE_OFFSET 24
#define SCRIPT_SOURCE_URL 112
#define SCOPE_FLAGS 8
#define SCOPE_LOCAL_COUNT 24
#define SCOPE_START 32 /* once it came to lie before the locals */
#define SCOPE_HEADER_WORDS 3
#define SCOPE_HAS_CLASS_VARIABLE 0x400
#define SCOPE_HAS_NAME 0x3000
#define SCOPE_HAS_INFERRED_NAME 0x4000
#define SCOPE_MANY_LOCALS 75 /* their names are then in one hash table */

#define MAX_SOURCE (64U << 20)
#define MAX_LINES (1U << 20)
#define SOURCE_CHUNK 32768U
#define MINIFIED_LINE 256 /* characters */

struct V8Script {
	V8Key key;
	guint64 address;
	gint64 length;
	char *name;
	guint32 first_line;
	GArray *line_starts; /* empty if the source could not be read */
};

struct V8Functions {
	V8Heap *heap;
	/* One that another has taken the key from may still be referred to. */
	GPtrArray *all_scripts, *all_functions;
	GHashTable *scripts, *functions;
	gsize size;
};

static guint key_hash(const void *data)
{
	const V8Key *key = data;

	return (key->identity + key->tid * 0x10001ULL) * 0x9e3779b97f4a7c15ULL >> 32;
}

static gboolean key_equal(const void *a, const void *b)
{
	const V8Key *left = a, *right = b;

	return left->identity == right->identity && left->tid == right->tid;
}

static void script_free(void *data)
{
	V8Script *script = data;

	g_array_unref(script->line_starts);
	g_free(script->name);
	g_free(script);
}

static void function_free(void *data)
{
	V8Function *function = data;

	g_array_unref(function->positions);
	g_free(function->name);
	g_free(function);
}

V8Functions *v8_functions_new(V8Heap *heap)
{
	V8Functions functions = {heap,
				 g_ptr_array_new_with_free_func(script_free),
				 g_ptr_array_new_with_free_func(function_free),
				 g_hash_table_new(key_hash, key_equal),
				 g_hash_table_new(key_hash, key_equal),
				 0};

	return g_memdup2(&functions, sizeof(functions));
}

void v8_functions_free(V8Functions *functions)
{
	if (!functions)
		return;
	g_hash_table_unref(functions->scripts);
	g_hash_table_unref(functions->functions);
	g_ptr_array_unref(functions->all_scripts);
	g_ptr_array_unref(functions->all_functions);
	g_free(functions);
}

gsize v8_functions_size(const V8Functions *functions)
{
	return functions->size;
}

static guint64 script_of(V8Heap *heap, guint64 shared)
{
	const struct v8_walker_layout *layout = &heap->layout.walker;
	guint64 script = v8_type(heap, shared) == layout->shared_type
				 ? v8_field(heap, shared, layout->shared_script)
				 : 0;
	guint32 type = v8_type(heap, script);

	if (type == layout->debug_info_type)
		return v8_field(heap, script, V8_DEBUG_INFO_SCRIPT);
	return type == layout->script_type ? script : 0;
}

guint64 v8_identity(V8Heap *heap, guint64 shared)
{
	guint64 script = script_of(heap, shared);

	return script ? V8_IDENTITY(V8_SMI(v8_field(heap, script, V8_SCRIPT_ID)),
				    v8_field(heap, shared, heap->layout.walker.shared_flags) >> 32)
		      : 0;
}

guint64 v8_bytecode(V8Heap *heap, guint64 shared)
{
	guint64 data = v8_field(heap, shared, V8_SHARED_DATA);

	if (v8_type(heap, data) == heap->layout.code_type)
		data = v8_field(heap, data, heap->layout.code_data);
	if (v8_type(heap, data) == heap->layout.interpreter_data_type)
		data = v8_field(heap, data, INTERPRETER_DATA_BYTECODE);
	return v8_type(heap, data) == heap->layout.bytecode_type ? data : 0;
}

/* V8 works out where the lines end only when it has to, so this goes by the source. */
static GArray *read_line_starts(V8Heap *heap, guint64 source, gint64 length)
{
	GArray *starts = g_array_new(FALSE, FALSE, sizeof(guint32));
	g_autofree gunichar2 *units = g_new(gunichar2, SOURCE_CHUNK + 1);

	if (length < 0 || length > MAX_SOURCE)
		return starts;
	g_array_append_vals(starts, &(guint32){0}, 1);
	for (guint32 from = 0; from < length; from += SOURCE_CHUNK) {
		guint32 count = MIN(length - from, SOURCE_CHUNK + 1);

		if (starts->len > MAX_LINES || !v8_string_part(heap, source, from, count, units))
			return g_array_set_size(starts, 0);
		for (guint32 i = 0; i < MIN(count, SOURCE_CHUNK); i++) {
			gunichar2 unit = units[i];

			if (unit == '\n' || (unit | 1) == 0x2029 ||
			    (unit == '\r' && (i + 1 == count || units[i + 1] != '\n')))
				g_array_append_vals(starts, &(guint32){from + i + 1}, 1);
		}
	}
	return starts;
}

static const V8Script *find_script(V8Functions *functions, V8Key key, guint64 address)
{
	V8Heap *heap = functions->heap;
	V8Script *script = g_hash_table_lookup(functions->scripts, &key);

	if (script && script->address == address)
		return script;

	guint64 source = v8_field(heap, address, SCRIPT_SOURCE);
	guint64 url = v8_field(heap, address, SCRIPT_SOURCE_URL);
	gint64 length = v8_string_length(heap, source);
	g_autofree char *name = v8_text(
		heap, v8_string_length(heap, url) > 0 ? url : v8_field(heap, address, SCRIPT_NAME));

	if (!name || !source)
		return NULL;
	/* Either it has moved, or this is another isolate's, on a thread with the same id. */
	if (!script || script->length != length || strcmp(script->name, name) != 0) {
		script = g_new(V8Script, 1);
		*script = (V8Script){key,
				     address,
				     length,
				     g_steal_pointer(&name),
				     1U + V8_SMI(v8_field(heap, address, SCRIPT_LINE_OFFSET)),
				     read_line_starts(heap, source, length)};
		g_ptr_array_add(functions->all_scripts, script);
		g_hash_table_add(functions->scripts, script);
		functions->size += 2 * sizeof(*script) + strlen(script->name) +
				   script->line_starts->len * sizeof(guint32);
	}
	script->address = address;
	return script;
}

/* A function that was written without a name has one inferred, such as "exports.parse". */
static char *read_name(V8Heap *heap, guint64 scope, gint32 *start, gboolean *is_written)
{
	gboolean has_start_first = heap->layout.scope_first_local > SCOPE_HEADER_WORDS;
	guint64 word = v8_field(heap, scope, SCOPE_FLAGS);
	guint32 flags = has_start_first ? word : word >> 32;
	guint64 locals = (guint32)V8_SMI(v8_field(heap, scope, SCOPE_LOCAL_COUNT));
	guint64 at = 8 * (1 + heap->layout.scope_first_local + locals +
			  (locals < SCOPE_MANY_LOCALS ? locals : 1) +
			  !!(flags & SCOPE_HAS_CLASS_VARIABLE));
	guint64 name = 0;

	if (!word)
		return NULL;
	if (flags & SCOPE_HAS_NAME) {
		name = v8_field(heap, scope, at);
		at += 16;
	}
	*is_written = v8_string_length(heap, name) > 0;
	if (flags & SCOPE_HAS_INFERRED_NAME) {
		name = *is_written ? name : v8_field(heap, scope, at);
		at += 8;
	}
	*start = V8_SMI(v8_field(heap, scope, has_start_first ? SCOPE_START : at));
	return v8_text(heap, name);
}

/* `before` is a line's text up to a function's parameters. A string may pass for a function. */
static gboolean follows_function(char *before)
{
	const char *keyword = strstr(before, "function");
	gboolean has_own_keyword =
		g_str_has_suffix(g_strchomp(g_strdelimit(before, "*", ' ')), "function");

	return strstr(before, "=>") ||
	       (keyword && (!has_own_keyword || strstr(keyword + 1, "function")));
}

/*
 * Its column, if its name and line may be another function's too; or else 0. This goes by the
 * source alone, so that it does not depend on which functions were sampled.
 */
static guint32 telling_column(V8Heap *heap, const V8Script *script, guint32 start,
			      gboolean has_written_name)
{
	const GArray *lines = script->line_starts;
	gint line = v8_search(lines, start);

	if (line < 0 || !start || start > script->length)
		return 0;

	guint32 from = g_array_index(lines, guint32, line), column = start - from;
	gint64 end =
		line + 1U < lines->len ? g_array_index(lines, guint32, line + 1) : script->length;
	gunichar2 units[MINIFIED_LINE];
	char before[MINIFIED_LINE + 1] = "";

	/* The script's top level has no name either, and starts on its first line. */
	if (end - from > MINIFIED_LINE || (!line && !has_written_name))
		return column + 1;
	if (has_written_name ||
	    !v8_string_part(heap, v8_field(heap, script->address, SCRIPT_SOURCE), from, column,
			    units))
		return 0;
	for (guint i = 0; i < column; i++)
		before[i] = (char)CLAMP(units[i], ' ', 127);
	return follows_function(before) ? column + 1 : 0;
}

static GArray *read_positions(V8Heap *heap, guint64 bytecode)
{
	guint64 table = v8_field(heap, bytecode, heap->layout.bytecode_positions);
	/* Where there is none yet, the field holds a constant, whose "length" is far too large. */
	g_autoptr(GByteArray) bytes = v8_byte_array(heap, table);

	return v8_source_positions(&heap->layout, bytes);
}

static V8Function *read_function(V8Functions *functions, V8Key key, guint64 shared,
				 const V8Script *script)
{
	V8Heap *heap = functions->heap;
	guint64 scope = v8_field(heap, shared, heap->layout.shared_name);
	guint64 bytecode = v8_bytecode(heap, shared);
	gint32 start = 0;
	gboolean is_written = FALSE, is_top_level = !(guint32)key.identity;
	g_autofree char *name = v8_type(heap, scope) == heap->layout.scope_type
					? read_name(heap, scope, &start, &is_written)
					: NULL;
	g_autoptr(GArray) positions = read_positions(heap, bytecode);

	start = is_top_level ? 0 : MAX(start, 0);

	guint32 column = telling_column(heap, script, start, is_written);

	/* What was read is this function's only if the function is still there afterwards. */
	snapshot_clear(&heap->snapshot);
	if (!name || v8_identity(heap, shared) != key.identity)
		return NULL;

	V8Function *function = g_new(V8Function, 1);
	const char *plain = *name ? name : "(anonymous)";

	*function = (V8Function){
		key,	      shared,
		bytecode,     column ? g_strdup_printf("%s:col%u", plain, column) : g_strdup(plain),
		script->name, script,
		start,	      g_steal_pointer(&positions)};
	g_ptr_array_add(functions->all_functions, function);
	g_hash_table_add(functions->functions, function);
	functions->size += 3 * sizeof(*function) + strlen(name) +
			   function->positions->len * sizeof(V8Position);
	return function;
}

V8Function *v8_function(V8Functions *functions, V8Key key, guint64 shared)
{
	V8Function *known = g_hash_table_lookup(functions->functions, &key);

	if ((known && known->shared == shared) || !key.identity ||
	    v8_identity(functions->heap, shared) != key.identity)
		return known;

	const V8Script *script = find_script(functions, (V8Key){key.identity >> 32, key.tid},
					     script_of(functions->heap, shared));
	V8Function *function = script ? read_function(functions, key, shared, script) : NULL;

	return function ?: known;
}

void v8_function_refresh(V8Functions *functions, V8Function *function)
{
	guint64 bytecode = v8_bytecode(functions->heap, function->shared);

	if (bytecode && v8_identity(functions->heap, function->shared) == function->key.identity)
		function->bytecode = bytecode;
}

guint32 v8_function_line(const V8Function *function, gint32 character)
{
	const V8Script *script = function->script;
	gint index = v8_search(script->line_starts, character < 0 ? function->start : character);

	return index < 0 ? 0 : script->first_line + index;
}
