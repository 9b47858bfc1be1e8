/* Attaches to CPython. */
#include "bpf/runtime/python.h"

#include "base/error.h"
#include "base/machine.h"
#include "runtime/build.h"
#include "runtime/python/plumbing.h"
#include "runtime/python/reader.h"

#define IS_CPU_KNOWN (HOST_MACHINE != EM_PPC64)
#define STEPS_GENERATED (HOST_MACHINE == EM_X86_64)

#define LOOP_SYMBOL "_PyEval_EvalFrameDefault"
#define FIRST_WITH_TRAMPOLINES 12

enum {
	LOOP,
	RUNTIME,
	CODE_TYPE,
	VERSION,
	NEW_IN_3_10,
	NEW_IN_3_9,
	SYMBOL_COUNT
};

static const char *const symbol_names[SYMBOL_COUNT] = {
	LOOP_SYMBOL,	   "_PyRuntime", "PyCode_Type", "Py_Version", "PyModule_AddObjectRef",
	"PyFrame_GetCode",
};

/* What holds for every process that runs one file. Its addresses are as linked. */
typedef struct {
	PythonLayout layout;
	AddressRange loop;
} Build;

static gboolean read_linked(const RuntimeSubject *subject, guint64 address, void *buffer,
			    gsize size)
{
	return process_read(subject->process, subject->bias + address, buffer, size);
}

static Attach refuse(const RuntimeSubject *subject, guint32 version, GError **error)
{
	g_autofree char *name = version ? g_strdup_printf("Python %u.%u (0x%08x)", version >> 24,
							  version >> 16 & 0xff, version)
					: g_strdup_printf("a Python before 3.%d", PYTHON_OLDEST);

	(void)error_failed(error,
			   "%s is %s, so its stacks are native: frames are read in ordinary "
			   "builds of the releases 3.%d to 3.%d",
			   object_path(subject->object), name, PYTHON_OLDEST, PYTHON_NEWEST);
	return ATTACH_FAILED;
}

/* All that is read here is there once the loader has relocated the file. */
static Attach read_build(const RuntimeSubject *subject, void *result, GError **error)
{
	Build *build = result;
	struct python_layout *walker = &build->layout.walker;
	PythonDebugOffsets published = {0};
	Symbol symbols[SYMBOL_COUNT];
	char type_name[sizeof("code")];
	Attach progress =
		runtime_find_symbols(subject->object, symbol_names, SYMBOL_COUNT, symbols);

	if (progress != ATTACH_DONE)
		return progress;

	/* Py_Version came with 3.11. */
	guint32 version = symbols[NEW_IN_3_10].address	? 0x030a00f0
			  : symbols[NEW_IN_3_9].address ? 0x030900f0
							: 0;

	if (!version || !symbols[RUNTIME].address || !symbols[CODE_TYPE].address)
		return refuse(subject, version, error);
	if ((symbols[VERSION].address &&
	     !read_linked(subject, symbols[VERSION].address, &version, sizeof(version))) ||
	    !read_linked(subject, symbols[RUNTIME].address, &published,
			 MIN(sizeof(published), symbols[RUNTIME].size)))
		return ATTACH_LATER;
	if (!python_layout_init(&build->layout, version, &published))
		return refuse(subject, version, error);
	walker->code_type = symbols[CODE_TYPE].address;
	if (!read_linked(subject, walker->code_type + walker->type_name, &walker->code_type_name,
			 8) ||
	    !process_read(subject->process, walker->code_type_name, type_name, sizeof(type_name)))
		return ATTACH_LATER;
	/* A build that traces references has longer object headers. */
	if (memcmp(type_name, "code", sizeof(type_name)) != 0)
		return refuse(subject, version, error);
	walker->code_type_name -= subject->bias;
	walker->first_interpreter = symbols[RUNTIME].address + build->layout.runtime_interpreters;
	build->loop = (AddressRange){symbols[LOOP].address, symbols[LOOP].size};
	return ATTACH_DONE;
}

static PythonReader *reader_new(const RuntimeSubject *subject, const Build *build)
{
	PythonReader *reader = g_new0(PythonReader, 1);
	guint64 loop = subject->bias + build->loop.start;
	const Mapping *mapping = space_after(subject->process->space, loop);

	reader->shared = runtime_common(subject, "python", python_shared_new, python_shared_free);
	reader->layout = build->layout;
	reader->memory = memory_of(subject->process);
	reader->threads = thread_names_new(subject->process->pid);
	reader->loop = (AddressRange){loop, build->loop.size};
	if (mapping_holds(mapping, loop))
		reader->code = (AddressRange){mapping->start, mapping->end - mapping->start};
	reader->process = subject->process;
	reader->names = subject->names;
	reader->bias = subject->bias;
	return reader;
}

static Attach attach(const RuntimeSubject *subject, void **state, struct runtime_entry *entry,
		     GError **error)
{
	if (!IS_CPU_KNOWN) {
		(void)error_failed(error,
				   "Python's own frames are not read on this CPU; from 3.12, "
				   "run it with -X perf");
		return ATTACH_FAILED;
	}

	Build build;
	Attach progress = runtime_find_build(subject, read_build, &build, sizeof(build), error);

	if (progress != ATTACH_DONE)
		return progress;

	PythonReader *reader = *state = reader_new(subject, &build);

	entry->flags = RUNTIME_WANTS_SP | RUNTIME_WALKS_SIDE | RUNTIME_RELOCATABLE;
	if (STEPS_GENERATED && reader->layout.minor >= FIRST_WITH_TRAMPOLINES)
		entry->flags |= RUNTIME_CLAIMS_GENERATED;
	memcpy(entry->layout, &reader->layout.walker, sizeof(reader->layout.walker));
	return ATTACH_DONE;
}

static void detach(void *state)
{
	thread_names_free(((PythonReader *)state)->threads);
	g_free(state);
}

static void read_sample(void *state, const RuntimeSample *sample, RuntimeStack *stack)
{
	python_reader_read(state, sample, stack);
}

const Runtime python_runtime = {
	.name = "python",
	.marker = LOOP_SYMBOL,
	.kind = RUNTIME_PYTHON,
	.language = {"python", "Python", "cpython", 208, 75},
	.is_urgent = TRUE,
	.attach = attach,
	.detach = detach,
	.step = python_step,
	.read = read_sample,
	.is_plumbing = python_is_plumbing,
};
