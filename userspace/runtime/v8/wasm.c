#include "runtime/v8/wasm.h"

#include "runtime/v8/wasm_module.h"

/* A node of libstdc++'s std::map. */
#define NODE_LEFT 16
#define NODE_RIGHT 24
#define NODE_KEY 32
#define NODE_VALUE 40
#define MAX_DEPTH 64

#define CODE_MODULE 0
#define CODE_START 8
/* A module lists its newest code in a vector, this far past the root of its map. */
#define RECENT_AFTER_ROOT 32
#define MAX_RECENT (1U << 18)
#define KIND_MASK 3 /* a function's kind is 0 */
#define NO_FUNCTION G_MAXUINT32

typedef struct {
	guint64 region, bytes; /* a later module at the same address has others */
	WasmModule *names;
} KnownModule;

struct V8Wasm {
	const Memory *memory;
	const V8WasmLayout *layout;
	GHashTable *modules; /* by the start of a region of their code */
	gsize *size;
};

static void known_free(void *data)
{
	wasm_module_free(((KnownModule *)data)->names);
	g_free(data);
}

V8Wasm *v8_wasm_new(V8Heap *heap, gsize *size)
{
	V8Wasm wasm = {&heap->snapshot.memory, &heap->layout.wasm,
		       g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, known_free), size};

	return g_memdup2(&wasm, sizeof(wasm));
}

void v8_wasm_free(V8Wasm *wasm)
{
	g_hash_table_unref(wasm->modules);
	g_free(wasm);
}

static guint64 word_at(const V8Wasm *wasm, guint64 address)
{
	return memory_peek(wasm->memory, address, 8);
}

/* The node with the highest key up to `address`, or 0. */
static guint64 find_node(const V8Wasm *wasm, guint64 root, guint64 address)
{
	guint64 found = 0, node = word_at(wasm, root);

	for (guint i = 0; node && i < MAX_DEPTH; i++) {
		gboolean is_before = word_at(wasm, node + NODE_KEY) <= address;

		found = is_before ? node : found;
		node = word_at(wasm, node + (is_before ? NODE_RIGHT : NODE_LEFT));
	}
	return found;
}

static gboolean code_holds(const V8Wasm *wasm, guint64 code, guint64 module, guint64 address)
{
	return address - word_at(wasm, code + CODE_START) <
		       memory_peek(wasm->memory, code + wasm->layout->code_size, 4) &&
	       word_at(wasm, code + CODE_MODULE) == module;
}

static guint64 find_code(const V8Wasm *wasm, guint64 module, guint64 address)
{
	guint64 root = module + wasm->layout->codes, node = find_node(wasm, root, address);
	guint64 code = node ? word_at(wasm, node + NODE_VALUE) : 0;

	if (code && code_holds(wasm, code, module, address))
		return code;

	guint64 first = word_at(wasm, root + RECENT_AFTER_ROOT);
	guint64 count = (word_at(wasm, root + RECENT_AFTER_ROOT + 8) - first) / 8;

	for (guint64 i = MIN(count, MAX_RECENT); i--;) {
		code = word_at(wasm, first + 8 * (count - MIN(count, MAX_RECENT) + i));
		if (!code)
			break;
		if (code_holds(wasm, code, module, address))
			return code;
	}
	return 0;
}

static const WasmModule *find_names(V8Wasm *wasm, guint64 region, guint64 module)
{
	guint64 vector = word_at(wasm, module + wasm->layout->wire_bytes);
	guint64 bytes = word_at(wasm, vector);
	KnownModule *known = g_hash_table_lookup(wasm->modules, &region);

	if (known && known->bytes == bytes)
		return known->names;

	WasmModule *names = wasm_module_read(wasm->memory, bytes, word_at(wasm, vector + 8));

	if (!names)
		return NULL;
	known = g_memdup2(&(KnownModule){region, bytes, names}, sizeof(*known));
	g_hash_table_replace(wasm->modules, &known->region, known);
	*wasm->size += wasm_module_size(names);
	return names;
}

Place *v8_wasm_find(V8Wasm *wasm, guint64 address, guint64 *start, guint32 *size)
{
	guint64 manager = wasm->layout->state ? word_at(wasm, wasm->layout->state) : 0;
	/* Its value is the region's end and the module. */
	guint64 region = manager ? find_node(wasm, manager + wasm->layout->modules, address) : 0;

	if (!region || address >= word_at(wasm, region + NODE_VALUE))
		return NULL;

	guint64 module = word_at(wasm, region + NODE_VALUE + 8);
	guint64 code = find_code(wasm, module, address);
	guint32 function;

	if (!code || !memory_read(wasm->memory, code + wasm->layout->code_index, &function,
				  sizeof(function)))
		return NULL;
	*start = word_at(wasm, code + CODE_START);
	*size = memory_peek(wasm->memory, code + wasm->layout->code_size, 4);
	if (function == NO_FUNCTION ||
	    memory_peek(wasm->memory, code + wasm->layout->code_kind, 1) & KIND_MASK)
		return place_new(&(PlaceFrame){.name = V8_WASM_STUB, .kind = FRAME_JIT}, 1);

	const WasmModule *names = find_names(wasm, word_at(wasm, region + NODE_KEY), module);

	return names ? wasm_module_place(names, wasm->memory, function) : NULL;
}
