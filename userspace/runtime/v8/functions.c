#include "runtime/v8/functions.h"

#include "runtime/v8/positions.h"

/* These have been the same in every version that is known. */
#define INTERPRETER_DATA_BYTECODE 8
#define SCOPE_FLAGS 8
#define SCOPE_LOCAL_COUNT 24
#define SCOPE_START 32 /* once it came to lie before the locals */
#define SCOPE_HEADER_WORDS 3
#define SCOPE_HAS_CLASS_VARIABLE 0x400
#define SCOPE_HAS_NAME 0x3000
#define SCOPE_HAS_INFERRED_NAME 0x4000
#define SCOPE_MANY_LOCALS 75 /* their names are then in one hash table */

struct V8Functions {
	V8Heap *heap;
	V8Maps *maps;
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

static void function_free(void *data)
{
	V8Function *function = data;

	g_array_unref(function->positions);
	g_free(function->name);
	g_free(function);
}

V8Functions *v8_functions_new(V8Heap *heap, V8Maps *maps)
{
	V8Functions functions = {heap,
				 maps,
				 g_ptr_array_new_with_free_func((GDestroyNotify)v8_script_free),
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
				 ? v8_field(heap, v8_follow(heap, shared), layout->shared_script)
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

static const V8Script *find_script(V8Functions *functions, V8Key key, guint64 address)
{
	V8Script *known = g_hash_table_lookup(functions->scripts, &key);
	V8Script *script = v8_script_read(functions->heap, functions->maps, key, address, known);

	if (script && script != known) {
		g_ptr_array_add(functions->all_scripts, script);
		g_hash_table_add(functions->scripts, script);
		functions->size += v8_script_size(script);
	}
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
	guint64 scope =
		v8_follow(heap, v8_field(heap, v8_follow(heap, shared), heap->layout.shared_name));
	guint64 bytecode = v8_bytecode(heap, shared);
	gint32 start = 0;
	gboolean is_written = FALSE, is_top_level = !(guint32)key.identity;
	g_autofree char *name = v8_type(heap, scope) == heap->layout.scope_type
					? read_name(heap, scope, &start, &is_written)
					: NULL;
	g_autoptr(GArray) positions = read_positions(heap, bytecode);

	start = is_top_level ? 0 : MAX(start, 0);

	V8Definition definition = {0};
	g_autofree char *shown =
		name ? v8_script_define(heap, script, start, name, is_written, &definition) : NULL;

	/* What was read is this function's only if the function is still there afterwards. */
	snapshot_clear(&heap->snapshot);
	if (!name || v8_identity(heap, shared) != key.identity)
		return NULL;

	V8Function *function = g_new(V8Function, 1);

	*function = (V8Function){key,	 shared, bytecode,   g_steal_pointer(&shown),
				 script, start,	 definition, g_steal_pointer(&positions)};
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

	const V8Script *script =
		find_script(functions, (V8Key){key.identity >> 32, key.tid},
			    v8_follow(functions->heap, script_of(functions->heap, shared)));
	V8Function *function = script ? read_function(functions, key, shared, script) : NULL;

	return function ?: known;
}

void v8_function_refresh(V8Functions *functions, V8Function *function)
{
	guint64 bytecode = v8_bytecode(functions->heap, function->shared);

	if (bytecode && v8_identity(functions->heap, function->shared) == function->key.identity)
		function->bytecode = bytecode;
}
