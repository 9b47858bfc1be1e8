/* Attaches to Erlang's BEAM, which also runs Elixir. */
#include "bpf/runtime/erlang.h"

#include "base/error.h"
#include "base/machine.h"
#include "runtime/build.h"
#include "runtime/erlang/reader.h"

/* A node runs generated code only once it is set up, so this many tries after that are enough. */
#define MAX_FAILURES 32
#define TRY_INTERVAL_US 1000

typedef struct {
	ErlangNode node;
	RuntimeSubject subject;
	gboolean is_complete, is_running;
	guint failures;
	gint64 next_try;
} ErlangProcess;

static char *describe_refusal(const RuntimeSubject *subject, const char *what)
{
	return g_strdup_printf(
		"%s is %s, so its stacks are native: frames are read in OTP %u to %u, "
		"with the JIT, on x86-64 and arm64",
		object_path(subject->object), what, ERLANG_OLDEST, ERLANG_NEWEST);
}

static Attach refuse(const RuntimeSubject *subject, const char *what, GError **error)
{
	g_autofree char *message = describe_refusal(subject, what);

	(void)error_failed(error, "%s", message);
	return ATTACH_FAILED;
}

static Attach read_build(const RuntimeSubject *subject, void *result, GError **error)
{
	ErlangBuild *build = result;
	Memory memory = memory_of(subject->process);
	Symbol index;
	Answer answer = object_symbol(subject->object, "the_active_code_index", &index);

	if (answer == ANSWER_PENDING)
		return ATTACH_WAITING;
	if (answer == ANSWER_FAILED || !erlang_build_read(&memory, subject->bias, build))
		return ATTACH_LATER;
	if (HOST_MACHINE == EM_PPC64)
		return refuse(subject, "an Erlang for PowerPC", error);
	if (build->release < ERLANG_OLDEST || build->release > ERLANG_NEWEST) {
		g_autofree char *what = g_strdup_printf("Erlang/OTP %u", build->release);

		return refuse(subject, build->release ? what : "an unknown Erlang", error);
	}
	if (!build->has_usual_jit)
		return refuse(subject, "an Erlang for debugging or without the usual JIT", error);
	build->walker.active_index = answer == ANSWER_READY ? index.address : 0;
	return ATTACH_DONE;
}

/*
 * Until its own schedulers run, a node is walked by the layout of the last one that ran its file.
 * The walker checks what depends on the C library.
 */
static gboolean complete_layout(void *state, struct runtime_entry *entry)
{
	ErlangProcess *process = state;
	ErlangNode *node = &process->node;

	if (process->is_complete || process->failures == MAX_FAILURES ||
	    process->subject.process->ended || g_get_monotonic_time() < process->next_try)
		return FALSE;
	process->is_complete = erlang_build_complete(&node->memory, node->bias, &node->build);
	process->next_try = g_get_monotonic_time() + TRY_INTERVAL_US;
	if (process->is_complete) {
		runtime_revise_build(&process->subject, &node->build, sizeof(node->build));
		memcpy(entry->layout, &node->build.walker, sizeof(node->build.walker));
	} else if (process->is_running && !process_is_stalled(process->subject.process) &&
		   ++process->failures == MAX_FAILURES) {
		g_autofree char *message =
			describe_refusal(&process->subject, "an Erlang with an unknown layout");

		notices_say(process->subject.notices, message);
		entry->flags = 0;
		return TRUE;
	}
	return process->is_complete;
}

static Attach attach(const RuntimeSubject *subject, void **state, struct runtime_entry *entry,
		     GError **error)
{
	const Process *owner = subject->process;
	ErlangBuild build;
	Attach progress = runtime_find_build(subject, read_build, &build, sizeof(build), error);

	if (progress != ATTACH_DONE)
		return progress;

	ErlangProcess *process = *state = g_new0(ErlangProcess, 1);

	process->subject = *subject;
	process->node = (ErlangNode){build, memory_of(owner), subject->bias, subject->names,
				     script_mix(script_mix(0, owner->pid), owner->born)};
	entry->flags = RUNTIME_WALKS_SIDE | RUNTIME_CLAIMS_GENERATED;
	memcpy(entry->layout, &build.walker, sizeof(build.walker));
	complete_layout(process, entry);
	return ATTACH_DONE;
}

static gboolean has_generated_code(const Process *process, const RuntimeSample *sample)
{
	for (guint i = 0; i < sample->frame_count; i++) {
		const Mapping *mapping =
			space_find(process->space, sample->frames[i].address, sample->time);

		if (mapping && mapping_is_generated(mapping) == ANSWER_READY)
			return TRUE;
	}
	return FALSE;
}

static void read_sample(void *state, const RuntimeSample *sample, RuntimeStack *stack)
{
	ErlangProcess *process = state;

	if (!process->is_complete && has_generated_code(process->subject.process, sample))
		process->is_running = stack->lacks_frames = TRUE;
	erlang_reader_read(&process->node, sample, stack);
}

static gboolean is_plumbing(const char *function)
{
	return g_str_has_prefix(function, "beam_jit_call_") ||
	       g_str_has_prefix(function, "erts_call_dirty_");
}

const Runtime erlang_runtime = {
	.name = "erlang",
	.program = "beam.smp",
	.marker = "erl_drv_thread_self",
	.kind = RUNTIME_ERLANG,
	.language = {"erlang", "Erlang", "beam", 322, 62},
	.is_urgent = TRUE,
	.attach = attach,
	.detach = g_free,
	.prepare = complete_layout,
	.step = erlang_step,
	.read = read_sample,
	.is_plumbing = is_plumbing,
};
