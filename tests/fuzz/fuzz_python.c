/*
 * A Python process's memory, under the reader and the walk that it shares with the kernel. An input
 * is a version, a sample's words, what _PyRuntime publishes, and memory that starts at address 0.
 */
#include "runtime/python/lines.h"
#include "runtime/python/objects.h"
#include "runtime/python/reader.h"
#include "tests/unit/support/runtime_fuzzing.h"

typedef struct {
	guint32 version, side_count;
	__u64 side[8], words[8];
	PythonDebugOffsets published;
	guint8 memory[RUNTIME_FUZZING_MEMORY];
} Input;

static gboolean is_asleep(G_GNUC_UNUSED const RuntimeSample *sample)
{
	return TRUE;
}

int LLVMFuzzerTestOneInput(const guint8 *data, size_t size)
{
	Input input = {0};
	PythonReader reader = {.memory = {runtime_fuzzing_read, input.memory, NULL},
			       .code = {1, 255},
			       .loop = {1, 15}};

	memcpy(&input, data, MIN(size, sizeof(input)));
	for (guint minor = 9; minor <= 11; minor++)
		python_line_at(minor, cursor_of(data, size), 1, (gint32)input.side[0]);
	if (!python_layout_init(&reader.layout, input.version, &input.published))
		return 0;
	g_free(python_thread_name(&reader.layout, &reader.memory, input.words[0],
				  input.side_count));

	RuntimeSample sample = {.side = input.side_count ? input.side : NULL,
				.side_count = MIN(input.side_count, G_N_ELEMENTS(input.side)),
				.is_asleep = is_asleep};
	g_auto(RuntimeStack) stack;
	NameCache names;

	runtime_stack_init(&stack);
	name_cache_init(&names, 1 << 20);
	reader.names = &names;
	reader.layout.walker.first_interpreter = 8;
	reader.shared = python_shared_new();
	for (guint i = 0; i < 2; i++) {
		runtime_fuzzing_start(&stack, &sample, RUNTIME_PYTHON, input.words,
				      G_N_ELEMENTS(input.words));
		python_reader_read(&reader, &sample, &stack);
		runtime_fuzzing_check(&stack);
	}
	python_shared_free(reader.shared);
	name_cache_clear(&names);
	return 0;
}
