/*
 * An Erlang node's memory, under the reader and the search for its layout. An input is a release, a
 * sample's words, and memory that starts at address 0.
 */
#include "runtime/erlang/reader.h"
#include "tests/unit/support/runtime_fuzzing.h"

/* Where the variables are in that memory. */
#define ACTIVE_INDEX 8
#define RANGES 16
#define ATOMS 48
#define PROGRAM 1024

typedef struct {
	guint32 release, side_count;
	__u64 side[24], words[8];
	guint8 memory[RUNTIME_FUZZING_MEMORY];
} Input;

/* The reader takes whole pages. */
static gboolean read_page(const void *memory, guint64 address, void *buffer, gsize size)
{
	if (address || size != MEMORY_PAGE)
		return runtime_fuzzing_read(memory, address, buffer, size);
	memset(buffer, 0, size);
	memcpy(buffer, memory, RUNTIME_FUZZING_MEMORY);
	return TRUE;
}

/* No fuzzer would guess an identity, so each module gets the one that the walker would give it. */
static void identify(const ErlangNode *node, __u64 *words, guint count)
{
	for (guint i = 0; i + 1 < count; i += word_span(words[i])) {
		guint64 header = ERLANG_VALUE(words[i]);
		__u64 md5[2] = {0};

		if (ERLANG_KIND(words[i]) != ERLANG_MODULE)
			continue;
		memory_read(&node->memory,
			    memory_peek(&node->memory, header + node->build.walker.module_md5, 8),
			    md5, sizeof(md5));
		words[i + 1] = erlang_identity(header, md5);
	}
}

int LLVMFuzzerTestOneInput(const guint8 *data, size_t size)
{
	Input input = {0};
	NameCache names;
	ErlangNode node = {.memory = {read_page, input.memory, NULL}, .names = &names};

	memcpy(&input, data, MIN(size, sizeof(input)));
	if (erlang_build_read(&node.memory, PROGRAM, &node.build))
		erlang_build_complete(&node.memory, PROGRAM, &node.build);
	node.build = (ErlangBuild){{RANGES, ACTIVE_INDEX, .module_md5 = 80},
				   .code = {1, 15},
				   .atoms = ATOMS,
				   .release = input.release,
				   .module_functions = 96};

	RuntimeSample sample = {.side = input.side_count ? input.side : NULL,
				.side_count = MIN(input.side_count, G_N_ELEMENTS(input.side))};
	g_auto(RuntimeStack) stack;

	identify(&node, input.side, sample.side_count);
	runtime_stack_init(&stack);
	name_cache_init(&names, 1 << 20);
	for (guint i = 0; i < 2; i++) {
		runtime_fuzzing_start(&stack, &sample, RUNTIME_ERLANG, input.words,
				      G_N_ELEMENTS(input.words));
		erlang_reader_read(&node, &sample, &stack);
		runtime_fuzzing_check(&stack);
	}
	name_cache_clear(&names);
	return 0;
}
