/* Node, and any other program whose V8 has postmortem symbols. */
#include "bpf/runtime/v8.h"

#include <fnmatch.h>

#include "base/error.h"
#include "runtime/v8/reader.h"

G_STATIC_ASSERT(sizeof(struct v8_walker_layout) <= sizeof(((struct runtime_entry *)0)->layout));

static V8Region find_region(const void *process, guint64 address, guint64 time)
{
	const Mapping *mapping = space_find(((const Process *)process)->space, address, time);

	if (!mapping)
		return V8_UNMAPPED;
	return mapping_is_generated(mapping) == ANSWER_READY ? V8_GENERATED : V8_IN_FILE;
}

static void *loader_new(void)
{
	return map_loader_new();
}

static void loader_free(void *loader)
{
	map_loader_free(loader);
}

static Attach attach(const RuntimeSubject *subject, void **state, struct runtime_entry *entry,
		     GError **error)
{
	V8Layout layout;

	if (!V8_HAS_WALKER) {
		g_set_error(
			error, SMOLDER_ERROR, ERROR_FAILED,
			"%s gets native stacks only: V8's frames are known only on x86-64 and arm64",
			object_path(subject->object));
		return ATTACH_FAILED;
	}

	Attach result = v8_layout_read(subject, &layout, error);

	if (result == ATTACH_DONE) {
		MapLoader *loader = runtime_common(subject, "source maps", loader_new, loader_free);

		map_loader_configure(loader, 2 * subject->names->budget, subject->notices);

		V8Subject view = {memory_of(subject->process), find_region,
				  v8_maps_new(loader, subject->process)};

		*state = v8_reader_new(&view, &layout, subject->names->budget);
		entry->flags = RUNTIME_CLAIMS_GENERATED | RUNTIME_CLAIMS_BARE | RUNTIME_NOTES_REST;
		memcpy(entry->layout, &layout.walker, sizeof(layout.walker));
	}
	return result;
}

static void detach(void *reader)
{
	v8_reader_free(reader);
}

static void read_sample(void *reader, const RuntimeSample *sample, RuntimeStack *stack)
{
	v8_reader_read(reader, sample, stack);
}

static gsize size_of(const void *reader)
{
	return v8_reader_size(reader);
}

static void shed(void *reader, guint64 now, gboolean must)
{
	v8_reader_shed(reader, now, must);
}

static gboolean is_plumbing(const char *function)
{
	static const char *const patterns[] = {
		"Builtins_*Handler",
		"Builtins_Adaptor*",
		"Builtins_Baseline*",
		"Builtins_CEntry*",
		"Builtins_Call*",
		"Builtins_Construct*",
		"Builtins_InterpreterEnt*",
		"Builtins_InterpreterPush*",
		"Builtins_JS*Construct*",
		"Builtins_JS*Entry*",
		"Builtins_JSToWasm*",
		"Builtins_GenericJSToWasm*",
		"Builtins_WasmToJs*",
		"v8::internal::Execution::*",
		"v8::internal::(anonymous namespace)::Invoke*",
	};

	for (guint i = 0; i < G_N_ELEMENTS(patterns); i++)
		if (!fnmatch(patterns[i], function, 0))
			return TRUE;
	return FALSE;
}

const Runtime v8_runtime = {
	.name = "node",
	.marker = V8_MARKER,
	.kind = RUNTIME_V8,
	.language = {"javascript", "JavaScript", "v8js", 52, 80},
	.is_urgent = TRUE,
	.attach = attach,
	.detach = detach,
	.step = v8_step,
	.read = read_sample,
	.is_plumbing = is_plumbing,
	.size = size_of,
	.shed = shed,
};
