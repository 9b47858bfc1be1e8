/* Attaches to a HotSpot JVM. */
#include "base/error.h"
#include "runtime/hotspot/reader.h"
#include "runtime/hotspot/stubs.h"
#include "runtime/hotspot/x86_64_step.h"

#ifdef __x86_64__
#define IS_CPU_KNOWN TRUE
#else
#define IS_CPU_KNOWN FALSE
#endif

/* The tries grow rarer, so this many take over a minute. A JVM needs some milliseconds. */
#define MAX_TRIES 150

typedef struct {
	guint64 start_flag;
	guint tries;
	JvmReader *reader;
} Jvm;

static gboolean read_process(const void *process, guint64 address, void *buffer, gsize size)
{
	return process_read(process, address, buffer, size);
}

static Answer find_symbols(const RuntimeSubject *subject, guint64 *addresses, guint64 *stub_list)
{
	Symbol symbol;
	Answer result = object_symbol(subject->object, JVM_STUB_LIST_SYMBOL, &symbol);

	*stub_list = result == ANSWER_READY ? subject->bias + symbol.address : 0;
	if (result == ANSWER_NONE)
		result = ANSWER_READY;
	for (guint i = 0; i < TABLE_SYMBOLS; i++) {
		Answer answer = object_export(subject->object, jvm_table_symbols[i], &symbol);

		if (answer == ANSWER_READY)
			addresses[i] = subject->bias + symbol.address;
		result = MIN(result, answer);
	}
	return result;
}

/* The tables are filled in while the library is loaded, and what they point to later. */
static Attach read_layout(Jvm *jvm, const JvmMemory *memory, const guint64 *symbols,
			  JvmLayout *layout, GError **error)
{
	gboolean is_started = jvm->start_flag && jvm_peek(memory, jvm->start_flag, 8);
	g_auto(JvmTables) tables = {0};

	if (!jvm->start_flag) {
		jvm_tables_init(&tables, memory, symbols);
		jvm->start_flag = jvm_layout_start_flag(&tables);
		jvm_tables_clear(&tables);
		is_started = jvm->start_flag && jvm_peek(memory, jvm->start_flag, 8);
	}
	if (jvm->start_flag && !is_started)
		return ATTACH_LATER;

	Attach result = ATTACH_LATER;

	if (is_started) {
		jvm_tables_init(&tables, memory, symbols);
		result = jvm_layout_read(layout, &tables, memory, error);
	}
	if (result != ATTACH_LATER || ++jvm->tries < MAX_TRIES)
		return result;
	(void)error_failed(error, "a JVM's interpreter was not found, so its frames have no names");
	return ATTACH_FAILED;
}

static Attach attach(const RuntimeSubject *subject, void **state, struct runtime_entry *entry,
		     GError **error)
{
	JvmMemory memory = {read_process, subject->process};
	guint64 symbols[TABLE_SYMBOLS] = {0}, stub_list;
	JvmLayout layout;

	if (!IS_CPU_KNOWN) {
		(void)error_failed(error, "a JVM's own frames are read on x86-64 only; here, give "
					  "it -XX:+PreserveFramePointer and the JVMTI agent");
		return ATTACH_FAILED;
	}

	Answer answer = find_symbols(subject, symbols, &stub_list);

	if (answer == ANSWER_PENDING)
		return ATTACH_WAITING;
	if (answer == ANSWER_NONE) {
		(void)error_failed(error,
				   "%s lacks some of HotSpot's tables, so its frames have no names",
				   object_path(subject->object));
		return ATTACH_FAILED;
	}

	Jvm *jvm = *state = *state ?: g_new0(Jvm, 1);
	Attach result = read_layout(jvm, &memory, symbols, &layout, error);

	if (result != ATTACH_DONE)
		return result;
	layout.stub_list = stub_list;
	jvm->reader = jvm_reader_new(&layout, &memory);
	entry->claims[0].start = layout.code_start;
	entry->claims[0].end = layout.code_end;
	memcpy(entry->layout, &layout.walker, sizeof(layout.walker));
	return ATTACH_DONE;
}

static void detach(void *state)
{
	jvm_reader_free(((Jvm *)state)->reader);
	g_free(state);
}

static void read_sample(void *state, const RuntimeSample *sample, RuntimeStack *stack)
{
	jvm_reader_read(((Jvm *)state)->reader, sample, stack);
}

/* The VM's way from a native caller to the call stub. */
static gboolean is_plumbing(const char *function)
{
	return g_str_has_prefix(function, "JavaCalls::") ||
	       g_str_has_prefix(function, "jni_invoke_") ||
	       g_str_has_prefix(function, "os::os_exception_wrapper");
}

const Runtime hotspot_runtime = {
	.name = "java",
	.marker = "gHotSpotVMStructs",
	.kind = RUNTIME_HOTSPOT,
	.attach = attach,
	.detach = detach,
	.step = jvm_x86_64_step,
	.read = read_sample,
	.is_plumbing = is_plumbing,
};
