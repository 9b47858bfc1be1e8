/* Attaches to a HotSpot JVM. */
#include "base/clock.h"
#include "base/error.h"
#include "base/machine.h"
#include "runtime/age.h"
#include "runtime/hotspot/allocation.h"
#include "runtime/hotspot/chunks.h"
#include "runtime/hotspot/reader.h"
#include "runtime/hotspot/step.h"
#include "runtime/hotspot/stubs.h"
#include "runtime/hotspot/threads.h"
#include "runtime/thread_names.h"

/* The tries grow rarer, so this many take over a minute. A JVM needs some milliseconds. */
#define MAX_TRIES 150
/* A JVM that has freed code before it was read is read at once again, for this long. */
#define EAGER_AFTER_LOSS (600 * SECOND)

typedef struct {
	Memory memory;
	guint64 table_symbols[TABLE_SYMBOLS], chunk_symbols[CHUNK_SYMBOLS], stub_list;
	guint64 thread_symbols[THREAD_SYMBOLS], reuse_symbols[REUSE_SYMBOLS], start_flag;
	guint tries;
	RuntimeAge age;
	JvmLayout layout;
	JvmReader *reader;
	GHashTable *classes;
	JvmThreads *threads;
	ThreadNames *thread_names;
} Jvm;

/* Leaves 0 for a symbol that is not there. Yields the worst of the answers. */
static Answer find_symbols(const RuntimeSubject *subject,
			   Answer (*find)(Object *, const char *, Symbol *),
			   const char *const *names, guint count, guint64 *addresses)
{
	Answer result = ANSWER_READY;

	for (guint i = 0; i < count; i++) {
		Symbol symbol;
		Answer answer = find(subject->object, names[i], &symbol);

		addresses[i] = answer == ANSWER_READY ? subject->bias + symbol.address : 0;
		if (answer == ANSWER_PENDING || answer == ANSWER_FAILED || result == ANSWER_READY)
			result = answer;
	}
	return result;
}

static Attach find_all_symbols(Jvm *jvm, const RuntimeSubject *subject, GError **error)
{
	const Answer answers[] = {
		find_symbols(subject, object_export, jvm_table_symbols, TABLE_SYMBOLS,
			     jvm->table_symbols),
		find_symbols(subject, object_symbol, jvm_chunk_symbols, CHUNK_SYMBOLS,
			     jvm->chunk_symbols),
		find_symbols(subject, object_symbol, jvm_thread_symbols, THREAD_SYMBOLS,
			     jvm->thread_symbols),
		find_symbols(subject, object_symbol, jvm_reuse_symbols, REUSE_SYMBOLS,
			     jvm->reuse_symbols),
		find_symbols(subject, object_symbol, &(const char *){JVM_STUB_LIST_SYMBOL}, 1,
			     &jvm->stub_list),
	};
	gboolean has_failed = FALSE;

	for (guint i = 0; i < G_N_ELEMENTS(answers); i++) {
		if (answers[i] == ANSWER_PENDING)
			return ATTACH_WAITING;
		has_failed |= answers[i] == ANSWER_FAILED;
	}
	if (has_failed)
		return ATTACH_LATER;
	if (answers[0] == ANSWER_READY)
		return ATTACH_DONE;
	(void)error_failed(error, "%s lacks some of HotSpot's tables, so its frames have no names",
			   object_path(subject->object));
	return ATTACH_FAILED;
}

/* The tables are filled in while the library is loaded, and what they point to later. */
static Attach read_layout(Jvm *jvm, GError **error)
{
	g_auto(JvmTables) tables = {0};
	Attach result = ATTACH_LATER;

	if (!jvm->start_flag) {
		jvm_tables_init(&tables, &jvm->memory, jvm->table_symbols);
		jvm->start_flag = jvm_layout_start_flag(&tables);
		jvm_tables_clear(&tables);
	}
	if (jvm->start_flag) {
		if (!memory_peek(&jvm->memory, jvm->start_flag, 8))
			return ATTACH_LATER;
		jvm_tables_init(&tables, &jvm->memory, jvm->table_symbols);
		result = jvm_layout_read(&jvm->layout, &tables, &jvm->memory, error);
	}
	if (result != ATTACH_LATER || ++jvm->tries < MAX_TRIES)
		return result;
	(void)error_failed(error, "a JVM's interpreter was not found, so its frames have no names");
	return ATTACH_FAILED;
}

static gboolean can_wait(const Jvm *jvm)
{
	guint64 loss = jvm_reader_last_loss(jvm->reader);

	return loss ? jvm->age.last_sample > loss + EAGER_AFTER_LOSS
		    : runtime_age_can_wait(jvm->age);
}

static gboolean update(void *state, struct runtime_entry *entry)
{
	Jvm *jvm = state;

	/* The JVM lays out its stack chunks a little after it has made its interpreter. */
	if (!jvm_chunks_complete(&jvm->layout, &jvm->memory, jvm->chunk_symbols) &&
	    jvm->layout.walker.can_wait == can_wait(jvm))
		return FALSE;
	jvm->layout.walker.can_wait = can_wait(jvm);
	memcpy(entry->layout, &jvm->layout.walker, sizeof(jvm->layout.walker));
	return TRUE;
}

static Attach attach(const RuntimeSubject *subject, void **state, struct runtime_entry *entry,
		     GError **error)
{
	if (HOST_MACHINE == EM_PPC64) {
		(void)error_failed(error, "a JVM's own frames are not read on ppc64le; give "
					  "it -XX:+PreserveFramePointer and the JVMTI agent");
		return ATTACH_FAILED;
	}

	Jvm *jvm = *state = *state ?: g_new0(Jvm, 1);
	Attach result = find_all_symbols(jvm, subject, error);

	jvm->memory = memory_of(subject->process);
	if (result == ATTACH_DONE)
		result = read_layout(jvm, error);
	if (result != ATTACH_DONE)
		return result;
	jvm->layout.stub_list = jvm->stub_list;
	jvm->reader = jvm_reader_new(&jvm->layout, &jvm->memory, jvm->reuse_symbols,
				     subject->names->budget);
	jvm->classes = jvm_classes_new();
	jvm->threads = jvm_threads_new(&jvm->layout, &jvm->memory, jvm->thread_symbols,
				       jvm->chunk_symbols);
	jvm->thread_names = thread_names_new(subject->process->pid);
	entry->flags = RUNTIME_NAMES_ALL_CODE;
	jvm_chunks_complete(&jvm->layout, &jvm->memory, jvm->chunk_symbols);
	entry->claims[0].start = jvm->layout.code_start;
	entry->claims[0].end = jvm->layout.code_end;
	memcpy(entry->layout, &jvm->layout.walker, sizeof(jvm->layout.walker));
	return ATTACH_DONE;
}

static void detach(void *state)
{
	Jvm *jvm = state;

	jvm_reader_free(jvm->reader);
	g_clear_pointer(&jvm->classes, g_hash_table_unref);
	jvm_threads_free(jvm->threads);
	thread_names_free(jvm->thread_names);
	g_free(jvm);
}

/* The collectors' threads are not, have short names, and would each be searched for in vain. */
static gboolean may_be_java_thread(const RuntimeSample *sample)
{
	for (guint i = 0; i < sample->frame_count; i++)
		if (sample->frames[i].owner == RUNTIME_HOTSPOT)
			return TRUE;
	return sample->thread && strlen(sample->thread) == KERNEL_NAME_MAX;
}

static void read_sample(void *state, const RuntimeSample *sample, RuntimeStack *stack)
{
	Jvm *jvm = state;

	runtime_age_note(&jvm->age, sample->time);
	thread_names_apply(jvm->thread_names, sample,
			   may_be_java_thread(sample) ? jvm_thread_name : NULL, jvm->threads,
			   stack);
	jvm_reader_read(jvm->reader, sample, stack);
	if (sample->new_object_class)
		jvm_name_allocation(jvm->classes, &jvm->layout, &jvm->memory,
				    sample->new_object_class, stack);
}

static gsize size_of(const void *state)
{
	return jvm_reader_size(((const Jvm *)state)->reader);
}

static void shed(void *state, G_GNUC_UNUSED guint64 now, G_GNUC_UNUSED gboolean must)
{
	jvm_reader_shed(((Jvm *)state)->reader);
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
	.language = {"java", "Java", "jvm", 118, 45},
	/* Only the kernel can tell an interpreted method from one that later takes its address. */
	.is_urgent = TRUE,
	.attach = attach,
	.detach = detach,
	.update = update,
	.step = HOST_MACHINE == EM_AARCH64 ? jvm_aarch64_step : jvm_x86_64_step,
	.read = read_sample,
	.is_plumbing = is_plumbing,
	.size = size_of,
	.shed = shed,
};
