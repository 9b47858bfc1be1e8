/* Attaches to CRuby. */
#include "bpf/runtime/ruby.h"

#include "base/error.h"
#include "base/machine.h"
#include "base/prefixes.h"
#include "runtime/build.h"
#include "runtime/ruby/reader.h"

static Attach attach(const RuntimeSubject *subject, void **state, struct runtime_entry *entry,
		     GError **error)
{
	if (HOST_MACHINE == EM_PPC64) {
		(void)error_failed(error, "Ruby's own frames are not read on this CPU");
		return ATTACH_FAILED;
	}

	RubyBuild build;
	Attach result = runtime_find_build(subject, ruby_build_read, &build, sizeof(build), error);

	if (result != ATTACH_DONE)
		return result;

	RubyReader reader = {{build, memory_of(subject->process), subject->bias},
			     runtime_common(subject, "ruby", ruby_shared_new, ruby_shared_free),
			     subject->names};

	*state = g_memdup2(&reader, sizeof(reader));
	entry->flags = RUNTIME_WANTS_SP | RUNTIME_WALKS_SIDE | RUNTIME_RELOCATABLE |
		       RUNTIME_CLAIMS_GENERATED | RUNTIME_UNPROTECTS_CODE;
	memcpy(entry->layout, &build.walker, sizeof(build.walker));
	return ATTACH_DONE;
}

static void read_sample(void *state, const RuntimeSample *sample, RuntimeStack *stack)
{
	ruby_reader_read(state, sample, stack);
}

static gboolean is_plumbing(const char *function)
{
	static const char *const prefixes[] = {
		/* The loop, and from it to a method. */
		"rb_vm_exec",
		"vm_exec",
		"jit_exec",
		"vm_sendish",
		"rb_vm_send",
		"rb_vm_opt_send_without_block",
		"vm_call",
		"rb_vm_call",
		"ractor_safe_call_cfunc",
		"call_cfunc",
		"builtin_invoker",
		"invoke_bf",
		"vm_invoke",
		"rb_vm_invoke",
		/* From C to a method or a block. */
		"rb_funcall",
		"rb_call0",
		"rb_yield",
		"vm_yield",
		"invoke_block",
		"rb_block_call",
		"rb_iterate",
		"iterate_method",
		NULL,
	};

	return has_any_prefix(function, prefixes);
}

const Runtime ruby_runtime = {
	.name = "ruby",
	.marker = "ruby_run_node",
	.kind = RUNTIME_RUBY,
	.language = {"ruby", "Ruby", "ruby", 358, 72},
	.is_urgent = TRUE,
	.attach = attach,
	.detach = g_free,
	.step = ruby_step,
	.read = read_sample,
	.is_plumbing = is_plumbing,
};
