/*
 * A Ruby process's memory, under the reader. An input is a version, a sample's words, and memory
 * that starts at address 0.
 */
#include "runtime/ruby/objects.h"
#include "runtime/ruby/reader.h"
#include "tests/unit/support/runtime_fuzzing.h"

typedef struct {
	char version[4];
	guint32 side_count;
	__u64 side[40], words[8];
	guint8 memory[RUNTIME_FUZZING_MEMORY];
} Input;

static guint64 hash_of(const RubyHeap *heap, guint64 string)
{
	guint64 hash = 0;

	g_free(ruby_read_string(heap, string, &hash));
	return hash;
}

/* No fuzzer would guess the hashes, so the first frame gets those that the walker would give it. */
static void identify(const RubyHeap *heap, __u64 *words)
{
	struct ruby_frame frame;
	struct ruby_body body = {0};

	memcpy(&frame, words, sizeof(frame));
	memory_read(&heap->memory, frame.body, &body, sizeof(body));
	frame.body_identity = ruby_body_identity(
		&body, hash_of(heap, body.label),
		hash_of(heap, ruby_path_string(&heap->build.walker, &heap->memory, body.path)));
	frame.entry_identity =
		ruby_read_method(&heap->memory, frame.entry, &(struct ruby_method){0});
	memcpy(words, &frame, sizeof(frame));
}

int LLVMFuzzerTestOneInput(const guint8 *data, size_t size)
{
	Input input = {0};
	RubyReader reader = {.heap.memory = {runtime_fuzzing_read, input.memory, NULL}};
	RubyBuild *build = &reader.heap.build;

	memcpy(&input, data, MIN(size, sizeof(input)));

	g_autofree char *version = g_strndup(input.version, sizeof(input.version));

	if (!ruby_build_init(build, version))
		return 0;

	RuntimeSample sample = {.side = input.side_count ? input.side : NULL,
				.side_count = MIN(input.side_count, G_N_ELEMENTS(input.side))};
	g_auto(RuntimeStack) stack;
	NameCache names;

	build->loop = (AddressRange){1, 15};
	build->walker.code_size = 255;
	build->walker.ids = build->vm = build->vm_shapes = 8;
	identify(&reader.heap, input.side + 1);
	runtime_stack_init(&stack);
	name_cache_init(&names, 1 << 20);
	reader.names = &names;
	reader.shared = ruby_shared_new();
	for (guint i = 0; i < 2; i++) {
		runtime_fuzzing_start(&stack, &sample, RUNTIME_RUBY, input.words,
				      G_N_ELEMENTS(input.words));
		ruby_reader_read(&reader, &sample, &stack);
		runtime_fuzzing_check(&stack);
	}
	ruby_shared_free(reader.shared);
	name_cache_clear(&names);
	return 0;
}
