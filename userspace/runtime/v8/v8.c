/* Node, and any other program whose V8 has postmortem symbols. */
#include "bpf/runtime/v8.h"

#include "base/error.h"
#include "runtime/v8/reader.h"

G_STATIC_ASSERT(sizeof(struct v8_walker_layout) <= sizeof(((struct runtime_entry *)0)->layout));

#define BUDGET (14U << 20) /* for all processes together */

typedef struct {
	GQueue recent; /* the processes that have caches, the last sampled first */
	gsize size;
} Common;

typedef struct {
	V8Reader *reader;
	Common *common;
	GList link; /* its data is set while it is in the queue */
	gsize size;
} State;

static void leave_queue(State *state)
{
	if (g_steal_pointer(&state->link.data))
		g_queue_unlink(&state->common->recent, &state->link);
	state->common->size -= state->size;
	state->size = 0;
}

static void *common_new(void)
{
	return g_new0(Common, 1);
}

static V8Region find_region(const void *process, guint64 address, guint64 time)
{
	const Mapping *mapping = space_find(((const Process *)process)->space, address, time);

	if (!mapping)
		return V8_UNMAPPED;
	return mapping_is_generated(mapping) == ANSWER_READY ? V8_GENERATED : V8_IN_FILE;
}

static Attach attach(const RuntimeSubject *subject, void **state, struct runtime_entry *entry,
		     GError **error)
{
	V8Layout layout;

	if (!V8_HAS_WALKER) {
		g_set_error(error, SMOLDER_ERROR, ERROR_FAILED,
			    "%s gets native stacks only: V8's frames are known only on x86-64",
			    object_path(subject->object));
		return ATTACH_FAILED;
	}

	Attach result = v8_layout_read(subject, &layout, error);

	if (result == ATTACH_DONE) {
		V8Subject view = {memory_of(subject->process), find_region};
		State fresh = {.reader = v8_reader_new(&view, &layout),
			       .common = runtime_common(subject, "node", common_new, g_free)};

		*state = g_memdup2(&fresh, sizeof(fresh));
		entry->flags = RUNTIME_CLAIMS_GENERATED | RUNTIME_CLAIMS_BARE;
		memcpy(entry->layout, &layout.walker, sizeof(layout.walker));
	}
	return result;
}

static void detach(void *data)
{
	State *state = data;

	leave_queue(state);
	v8_reader_free(state->reader);
	g_free(state);
}

static void read_sample(void *data, const RuntimeSample *sample, RuntimeStack *stack)
{
	State *state = data;
	Common *common = state->common;

	v8_reader_read(state->reader, sample, stack);
	leave_queue(state);
	state->size = v8_reader_size(state->reader);
	state->link.data = state;
	common->size += state->size;
	g_queue_push_head_link(&common->recent, &state->link);

	State *idlest = common->recent.tail->data;

	if (common->size > BUDGET && idlest != state &&
	    v8_reader_shrink(idlest->reader, sample->time))
		leave_queue(idlest);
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
		if (g_pattern_match_simple(patterns[i], function))
			return TRUE;
	return FALSE;
}

const Runtime v8_runtime = {
	.name = "node",
	.marker = V8_MARKER,
	.kind = RUNTIME_V8,
	.language = {"javascript", "JavaScript", "v8js", 52, 80},
	.attach = attach,
	.detach = detach,
	.step = v8_step,
	.read = read_sample,
	.is_plumbing = is_plumbing,
};
