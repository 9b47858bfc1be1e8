/* V8's reader, over a made-up process. The input is its memory, with a sample's words first. */
#include "runtime/v8/reader.h"
#include "tests/unit/support/runtime_fuzzing.h"

#define BASE 0x10000
#define WORDS 20

static gboolean read_memory(const void *context, guint64 address, void *buffer, gsize size)
{
	const GByteArray *memory = context;
	guint64 at = address - BASE;

	if (at > memory->len || size > memory->len - at)
		return FALSE;
	memcpy(buffer, memory->data + at, size);
	return TRUE;
}

static V8Region find_region(G_GNUC_UNUSED const void *context, guint64 address,
			    G_GNUC_UNUSED guint64 time)
{
	return address >= BASE ? V8_GENERATED : address ? V8_IN_FILE : V8_UNMAPPED;
}

int LLVMFuzzerTestOneInput(const guint8 *data, size_t size)
{
	V8Layout layout = {
		.walker = {32, 40, 56, 200, 201, 202, 31},
		.shared_name = 24,
		.oddball_type = 131,
		.scope_type = 203,
		.scope_first_local = 5,
		.bytecode_type = 204,
		.bytecode_start = 64,
		.interpreter_data_type = 205,
		.stream_type = 206,
		.stream_start = 32,
		.code_type = 207,
		.code_start = 40,
		.code_size = 56,
		.code_flags = 48,
		.baseline_kind = 10,
		.deopt_literals = 0,
		.deopt_shared = 1,
		.deopt_inlinings = 2,
		.code_data = 8,
		.code_positions = 16,
		.bytecode_positions = 24,
		.relocation_jump = 22,
		.safepoint_count = 4,
		.wasm = {8, 16, 8, 16, 20, 24, BASE + WORDS * 8},
	};
	__u64 words[WORDS];
	g_autoptr(GByteArray) memory = g_byte_array_append(g_byte_array_new(), data, size);
	static const guint8 zeros[MEMORY_PAGE];

	/* The reader takes whole pages. */
	g_byte_array_append(memory, zeros, -size % MEMORY_PAGE);
	if (!read_memory(memory, BASE, words, sizeof(words)))
		return 0;
	memset(layout.bytecode_sizes, 2, sizeof(layout.bytecode_sizes));

	V8Reader *reader = v8_reader_new(
		&(V8Subject){{read_memory, memory, NULL}, find_region, NULL}, &layout, 1 << 20);
	RuntimeSample sample = {0};
	g_auto(RuntimeStack) stack;

	runtime_stack_init(&stack);
	/* The second time finds the caches filled. */
	for (guint i = 0; i < 2; i++) {
		runtime_fuzzing_start(&stack, &sample, RUNTIME_V8, words, WORDS);
		v8_reader_read(reader, &sample, &stack);
		runtime_fuzzing_check(&stack);
	}
	v8_reader_free(reader);
	return 0;
}
