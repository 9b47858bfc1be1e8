#include "runtime/v8/code.h"

#include "base/clock.h"
#include "base/cursor.h"
#include "runtime/v8/instructions.h"
#include "runtime/v8/wasm.h"

#define STREAM_CODE 8
#define STREAM_RELOCATIONS 16
#define STREAM_ALIGNMENT 16
#define CODE_KIND_MASK 15
#define WRAPPER_SHARED 8
#define INLINING_SIZE 16

#define MAX_CODE (1U << 20)
#define MAX_INLININGS 4096
#define PRINT_SIZE sizeof(guint64)
#define FAILURES 251
#define WASM_PROLOGUE 16

typedef struct {
	guint64 start, end;
	GByteArray *bytes; /* from PRINT_SIZE before its start */
	V8Key owner;
	V8Table *table; /* NULL for a copy of the interpreter's entry, and for WebAssembly */
	Place *wasm;
} CodeCopy;

struct V8Codes {
	V8Heap *heap;
	V8Functions *functions;
	V8Wasm *wasm;
	GTree *codes;
	GHashTable *tables[2]; /* by function: for its bytecode, and for code that is not known */
	guint64 failures[FAILURES];
	gsize size;
};

static void code_free(void *data)
{
	CodeCopy *code = data;

	g_byte_array_unref(code->bytes);
	v8_table_free(code->table);
	place_unref(code->wasm);
	g_free(code);
}

/* Ranges that overlap are equal. */
static gint compare_ranges(const void *a, const void *b, G_GNUC_UNUSED void *context)
{
	const CodeCopy *left = a, *right = b;

	return (left->start >= right->end) - (left->end <= right->start);
}

V8Codes *v8_codes_new(V8Heap *heap, V8Functions *functions)
{
	V8Codes *codes = g_new0(V8Codes, 1);

	codes->heap = heap;
	codes->functions = functions;
	codes->wasm = v8_wasm_new(heap, &codes->size);
	codes->codes = g_tree_new_full(compare_ranges, NULL, NULL, code_free);
	for (guint i = 0; i < G_N_ELEMENTS(codes->tables); i++)
		codes->tables[i] =
			g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)v8_table_free);
	return codes;
}

void v8_codes_free(V8Codes *codes)
{
	if (!codes)
		return;
	g_tree_unref(codes->codes);
	v8_wasm_free(codes->wasm);
	for (guint i = 0; i < G_N_ELEMENTS(codes->tables); i++)
		g_hash_table_unref(codes->tables[i]);
	g_free(codes);
}

gsize v8_codes_size(const V8Codes *codes)
{
	return codes->size;
}

Place *v8_function_place(V8Codes *codes, const V8Function *function, gint64 offset,
			 gboolean is_compiled)
{
	GHashTable *tables = codes->tables[!!is_compiled];
	V8Table *table = g_hash_table_lookup(tables, function);

	if (!table) {
		table = v8_table_new(function, is_compiled ? NULL : function->positions, NULL,
				     is_compiled ? FRAME_COMPILED : 0, &codes->size);
		g_hash_table_insert(tables, (void *)function, table);
	}
	return v8_table_place(table, offset);
}

/* A Code object, and the InstructionStream that it describes. */
typedef struct {
	guint64 object, stream, start;
	guint32 size, kind;
} Header;

static gboolean read_header(V8Heap *heap, guint64 stream, Header *header)
{
	const V8Layout *layout = &heap->layout;
	guint64 object = v8_field(heap, stream, STREAM_CODE);

	*header = (Header){object, stream, v8_field(heap, object, layout->code_start),
			   v8_field(heap, object, layout->code_size),
			   v8_field(heap, object, layout->code_flags) & CODE_KIND_MASK};
	return header->start == stream - 1 + layout->stream_start && header->size <= MAX_CODE &&
	       v8_type(heap, object) == layout->code_type;
}

/*
 * A function does not lead to the code that it is running, which may have been replaced, or made
 * for one loop. So this looks back from the address for the start of an object.
 */
static gboolean find_header(V8Heap *heap, guint64 address, Header *header)
{
	guint64 words[MEMORY_PAGE / 8];

	for (guint64 page = address / MEMORY_PAGE * MEMORY_PAGE; address - page < MAX_CODE;
	     page -= MEMORY_PAGE) {
		if (!memory_read(&heap->snapshot.memory, page, words, MEMORY_PAGE))
			return FALSE;
		for (gsize i = MIN(address - page, MEMORY_PAGE) / STREAM_ALIGNMENT * 2; i;) {
			i -= STREAM_ALIGNMENT / 8;
			if (!WORD_TAG(words[i] | words[i + 1]) && V8_IS_POINTER(words[i + 1]) &&
			    v8_type_by_map(heap, words[i]) == heap->layout.stream_type &&
			    read_header(heap, page + i * 8 + 1, header))
				return address - header->start < header->size;
		}
	}
	return FALSE;
}

static GArray *read_inlinings(V8Codes *codes, const V8Function *function, guint64 data)
{
	V8Heap *heap = codes->heap;
	GArray *inlinings = g_array_new(FALSE, FALSE, sizeof(V8Inlining));
	guint64 literals = v8_element(heap, data, heap->layout.deopt_literals);
	g_autoptr(GByteArray) bytes =
		v8_byte_array(heap, v8_element(heap, data, heap->layout.deopt_inlinings));

	for (gsize i = 0; i < MIN(bytes->len / INLINING_SIZE, MAX_INLININGS); i++) {
		Cursor cursor = cursor_of(bytes->data + i * INLINING_SIZE, INLINING_SIZE);
		V8Inlining inlining = {function, v8_position(0, cursor_u64(&cursor))};
		guint32 literal = cursor_u32(&cursor);

		/* A function that is inlined into itself has no literal. */
		if (literal != G_MAXUINT32) {
			guint64 shared = v8_element(heap, literals, literal);
			V8Key key = {v8_identity(heap, shared), function->key.tid};

			inlining.function = v8_function(codes->functions, key, shared);
		}
		g_array_append_val(inlinings, inlining);
	}
	return inlinings;
}

static GArray *read_maglev_positions(V8Heap *heap, const Header *header)
{
	guint32 metadata_size = v8_field(heap, header->object, heap->layout.code_size + 4);
	g_autoptr(GByteArray) instructions = v8_memory(heap, header->start, header->size);
	g_autoptr(GByteArray) metadata =
		v8_memory(heap, header->start + header->size, metadata_size);
	g_autoptr(GByteArray) relocations =
		v8_byte_array(heap, v8_field(heap, header->stream, STREAM_RELOCATIONS));

	return v8_maglev_positions(&heap->layout, instructions, relocations, metadata);
}

static V8Table *read_table(V8Codes *codes, const Header *header, const V8Function *function)
{
	V8Heap *heap = codes->heap;
	const V8Layout *layout = &heap->layout;
	guint64 data = v8_field(heap, header->object, layout->code_data);
	g_autoptr(GArray) positions = NULL, inlinings = NULL;
	g_autoptr(GByteArray) table =
		v8_byte_array(heap, v8_field(heap, header->object, layout->code_positions));

	if (header->kind == layout->baseline_kind) {
		guint64 array = v8_bytecode(heap, function->shared);
		g_autoptr(GByteArray) bytecode =
			v8_memory(heap, array - 1 + layout->bytecode_start, v8_length(heap, array));

		positions = v8_baseline_positions(layout, table, bytecode, function->positions);
	} else {
		gboolean is_maglev = header->kind == layout->baseline_kind + 1;

		positions = is_maglev && layout->relocation_jump
				    ? read_maglev_positions(heap, header)
				    : v8_source_positions(layout, table);
		inlinings = read_inlinings(codes, function, data);
	}
	return v8_table_new(function, positions, inlinings, FRAME_COMPILED, &codes->size);
}

/* The SharedFunctionInfo that the code was made for, if that is the frame's function; or 0. */
static guint64 find_owner(V8Heap *heap, const Header *header, const struct v8_frame *frame)
{
	const V8Layout *layout = &heap->layout;
	guint64 data = v8_field(heap, header->object, layout->code_data), shared = frame->shared;

	if (header->kind != layout->baseline_kind) {
		shared = v8_element(heap, data, layout->deopt_shared);
		if (v8_type(heap, shared) != layout->walker.shared_type)
			shared = v8_field(heap, shared, WRAPPER_SHARED);
	} else if (v8_field(heap, shared, V8_SHARED_DATA) != header->object) {
		return 0;
	}
	return v8_identity(heap, shared) == frame->identity ? shared : 0;
}

static gboolean has_print(const CodeCopy *code, guint64 address, guint32 print)
{
	Cursor cursor = cursor_of(code->bytes->data, code->bytes->len);

	cursor_seek(&cursor, address - code->start + 1);
	return v8_print(cursor_u64(&cursor)) == print && !cursor.failed;
}

/* Copies its instructions, and forgets the code that lay there before. */
static CodeCopy *add_code(V8Codes *codes, CodeCopy fresh)
{
	CodeCopy *code = g_memdup2(&fresh, sizeof(fresh));

	code->bytes = v8_memory(codes->heap, code->start - PRINT_SIZE,
				PRINT_SIZE + code->end - code->start);
	while (g_tree_remove(codes->codes, code))
		;
	g_tree_insert(codes->codes, code, code);
	codes->size += 3 * sizeof(*code) + code->bytes->len;
	return code;
}

static CodeCopy *code_at(V8Codes *codes, guint64 address)
{
	return g_tree_lookup(codes->codes, &(CodeCopy){.start = address, .end = address + 1});
}

static CodeCopy *read_code(V8Codes *codes, V8Key key, guint64 address, const struct v8_frame *frame)
{
	V8Heap *heap = codes->heap;
	const V8Function *function = NULL;
	Header header;

	if (!find_header(heap, address, &header))
		return NULL;
	if (header.kind >= heap->layout.baseline_kind) {
		guint64 shared = find_owner(heap, &header, frame);

		function = shared ? v8_function(codes->functions, key, shared) : NULL;
		if (!function)
			return NULL;
	}
	return add_code(
		codes, (CodeCopy){header.start, header.start + header.size, .owner = key,
				  .table = function ? read_table(codes, &header, function) : NULL});
}

V8CodeAnswer v8_code_place(V8Codes *codes, guint32 tid, guint64 address,
			   const struct v8_frame *frame, Place **place)
{
	CodeCopy *code = code_at(codes, address);
	gboolean is_current = code && has_print(code, address, frame->print);
	gboolean is_own = is_current && !code->wasm &&
			  (!code->table ||
			   (code->owner.identity == frame->identity && code->owner.tid == tid));

	if (!is_own) {
		guint64 question = (address ^ frame->print) * 31 + frame->identity + frame->shared;
		guint64 *failure = &codes->failures[question % FAILURES];

		/* A guess that known code refutes is the usual case, and needs no second look. */
		if (*failure == question || (is_current && frame->flags & V8_UNSURE))
			return V8_CODE_UNKNOWN;
		code = read_code(codes, (V8Key){frame->identity, tid}, address, frame);
		if (!code || !has_print(code, address, frame->print)) {
			*failure = question;
			return V8_CODE_UNKNOWN;
		}
	}
	if (!code->table)
		return V8_CODE_INTERPRETER;
	*place = v8_table_place(code->table, (gint64)(address - code->start));
	return V8_CODE_FOUND;
}

static gboolean starts_with_frame(const CodeCopy *code)
{
	Cursor cursor = cursor_of(code->bytes->data, code->bytes->len);

	cursor_seek(&cursor, PRINT_SIZE);
	return v8_starts_with_frame(cursor);
}

Place *v8_wasm_place(V8Codes *codes, guint64 address, guint32 print, guint64 time,
		     gboolean *has_frame)
{
	CodeCopy *code = code_at(codes, address);

	if (!code || !has_print(code, address, print)) {
		/* V8's tables change as they are read, so a failure holds for a second only. */
		guint64 question = (address ^ print) * 31 + time / SECOND, start;
		guint64 *failure = &codes->failures[question % FAILURES];
		guint32 size;
		Place *place = *failure == question
				       ? NULL
				       : v8_wasm_find(codes->wasm, address, &start, &size);

		code = place ? add_code(codes, (CodeCopy){start, start + size, .wasm = place})
			     : NULL;
		if (!code || !has_print(code, address, print)) {
			*failure = question;
			return NULL;
		}
	}
	*has_frame = address - code->start >= WASM_PROLOGUE && starts_with_frame(code);
	return code->wasm;
}
