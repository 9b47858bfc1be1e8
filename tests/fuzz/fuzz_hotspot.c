/*
 * A JVM's memory, under the reader and the walker's step. An input is a layout, a sample's words
 * and a page, which repeats through most of the address space.
 */
#include <unistd.h>

#include "collector/stack_copy.h"
#include "runtime/hotspot/chunks.h"
#include "runtime/hotspot/reader.h"
#include "runtime/hotspot/step.h"
#include "runtime/hotspot/threads.h"
#include "tests/unit/support/runtime_fuzzing.h"

typedef struct {
	__u64 words[8];
	guint8 page[COPY_PAGE];
	JvmLayout layout;
} Input;

static gboolean read_page(const void *context, guint64 address, void *buffer, gsize size)
{
	if (size > 4UL * COPY_PAGE || address >> 60 == 15)
		return FALSE;
	for (gsize done = 0, part; done < size; done += part) {
		gsize offset = (address + done) % COPY_PAGE;

		part = MIN(size - done, COPY_PAGE - offset);
		memcpy((guint8 *)buffer + done, ((const Input *)context)->page + offset, part);
	}
	return TRUE;
}

static void read_words(const Input *input, const Memory *memory)
{
	static Clocks *clocks;
	const guint64 counters[REUSE_SYMBOLS] = {8, 0, 16};
	JvmReader *reader = jvm_reader_new(&input->layout, memory, counters, 1024);
	RuntimeSample sample = {.clocks = clocks = clocks ?: clocks_new()};
	g_auto(RuntimeStack) stack;

	runtime_stack_init(&stack);
	for (guint i = 0; i < 2; i++) {
		runtime_fuzzing_start(&stack, &sample, RUNTIME_HOTSPOT, input->words,
				      G_N_ELEMENTS(input->words));
		sample.late_words = i ? input->words : NULL;
		jvm_reader_read(reader, &sample, &stack);
	}
	jvm_reader_free(reader);
}

static void read_thread_name(const Input *input, const Memory *memory)
{
	guint64 symbols[MAX((int)THREAD_SYMBOLS, (int)CHUNK_SYMBOLS)];

	for (guint i = 0; i < G_N_ELEMENTS(symbols); i++)
		symbols[i] = 8ULL * (i + 1);

	JvmThreads *threads = jvm_threads_new(&input->layout, memory, symbols, symbols);

	g_free(jvm_thread_name(threads, &(RuntimeSample){.thread = "pool-1-..ead-12"},
			       input->words[6]));
	jvm_threads_free(threads);
}

static void read_tables(const Memory *memory)
{
	guint64 symbols[TABLE_SYMBOLS];
	g_auto(JvmTables) tables;
	JvmLayout layout;

	for (guint i = 0; i < TABLE_SYMBOLS; i++)
		symbols[i] = 8ULL * i;
	jvm_tables_init(&tables, memory, symbols);
	jvm_layout_read(&layout, &tables, memory, NULL);
}

/* The page is the stack, and also the one blob of a code cache in this process. */
static void step(const Input *input, int (*step_once)(struct walk *))
{
	static const guint8 segment_map[1];
	guint64 code = (guint64)input->page;
	g_autofree struct stack_rest *rest = g_malloc0(sizeof(*rest) + COPY_PAGE);
	g_autoptr(GArray) words = g_array_new(FALSE, FALSE, sizeof(__u64));
	Process process = {.pid = getpid(), .thread = getpid()};
	StackCopy copy = {.rest = rest, .process = &process, .words = words};
	struct hotspot_layout layout = {.heaps = {{code, code + COPY_PAGE, (guint64)segment_map}},
					.segment_shift = 12,
					.nmethod_size = 1,
					.blob_frame_size = 2,
					.blob_size = 6};
	__u64 *stack = memcpy(rest + 1, input->page, COPY_PAGE);

	for (guint i = 0; i < COPY_PAGE / 8; i++)
		stack[i] += stack[i] < COPY_PAGE ? code : 0;
	rest->extents[0] = (struct stack_extent){.start = COPY_PAGE, .pages = 1};
	memcpy(copy.walk.runtime.layout, &layout, sizeof(layout));
	copy.walk.runtime.claims[0].start = code;
	copy.walk.runtime.claims[0].end = code + COPY_PAGE;
	copy.walk.frame = (struct frame){.pc = code + input->words[1] % COPY_PAGE,
					 .sp = COPY_PAGE + input->words[3] % COPY_PAGE,
					 .fp = COPY_PAGE + input->words[5] % COPY_PAGE,
					 .exact = 1};
	copy.walk.frame.regs[30] = code + input->words[2] % COPY_PAGE;
	for (guint i = 0; i < 4 && step_once(&copy.walk) == WALK_GOING; i++)
		copy.walk.unreadable = 0;
}

int LLVMFuzzerTestOneInput(const guint8 *data, size_t size)
{
	g_autofree Input *input = g_new0(Input, 1);
	Memory memory = {read_page, input, NULL};

	g_log_set_always_fatal(G_LOG_LEVEL_CRITICAL | G_LOG_LEVEL_WARNING);
	memcpy(input, data, MIN(size, sizeof(*input)));
	/* As jvm_layout_read() insists. */
	input->layout.walker.nmethod_size %= JVM_MAX_NMETHOD_SIZE + 1;
	input->layout.pc_size = MAX(input->layout.pc_size % (JVM_MAX_PC_SIZE + 1), 1);
	read_words(input, &memory);
	read_thread_name(input, &memory);
	step(input, jvm_x86_64_step);
	step(input, jvm_aarch64_step);
	if (input->words[7] == 1)
		read_tables(&memory);
	return 0;
}
