/*
 * A .NET process's memory, under the reader. An input is a version, a sample's words, and memory
 * that starts at address 0, with the runtime's descriptor and its map of code at the same place.
 */
#include "runtime/dotnet/reader.h"
#include "tests/unit/support/runtime_fuzzing.h"

#define ROOT 8

typedef struct {
	guint64 version;
	__u64 words[16];
	guint8 memory[MEMORY_PAGE];
} Input;

/* The reader asks for whole pages. */
static gboolean read_page(const void *page, guint64 address, void *buffer, gsize size)
{
	if (address > MEMORY_PAGE || size > MEMORY_PAGE - address)
		return FALSE;
	memcpy(buffer, (const guint8 *)page + address, size);
	return TRUE;
}

static DotnetRegion find_region(void *context, guint64 address, guint64 time, FilePlace *place)
{
	static const DotnetRegion regions[] = {REGION_GENERATED, REGION_ANONYMOUS, REGION_NATIVE,
					       REGION_RUNTIME, REGION_UNMAPPED};

	return regions[address / MEMORY_PAGE % G_N_ELEMENTS(regions)];
}

static FilePlace open_file(void *context, guint64 address)
{
	return (FilePlace){0};
}

int LLVMFuzzerTestOneInput(const guint8 *data, size_t size)
{
	Input input = {0};
	Memory memory = {read_page, input.memory, NULL};

	memcpy(&input, data, MIN(size, sizeof(input)));

	DotnetLayout layout = dotnet_layout_fixed(DOTNET_OLDEST + input.version % 4);

	if (layout.version > DOTNET_DESCRIBED_SINCE)
		dotnet_layout_read(&layout, &memory, ROOT);
	layout.range_map = ROOT;

	DotnetReader *reader = dotnet_reader_new(
		&layout, &memory, &(DotnetFiles){find_region, open_file, NULL}, 4096);
	g_auto(RuntimeStack) stack;

	runtime_stack_init(&stack);
	for (guint i = 0; i < 3; i++) {
		RuntimeSample sample = {.time = 1 + i / 2 * 2000000000ULL};

		runtime_fuzzing_start(&stack, &sample, RUNTIME_DOTNET, input.words,
				      G_N_ELEMENTS(input.words));
		dotnet_reader_read(reader, &sample, &stack);
		runtime_fuzzing_check(&stack);
	}
	dotnet_reader_free(reader);
	return 0;
}
