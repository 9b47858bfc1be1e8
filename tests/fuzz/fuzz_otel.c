/* A process's OpenTelemetry payload, and then the same bytes as the side words of Go and of a
 * thread. */
#include "runtime/otel/process_context.h"
#include "runtime/runtime.h"

int LLVMFuzzerTestOneInput(const guint8 *data, size_t size)
{
	g_autofree __u64 *words = g_memdup2(data, size / 8 * 8);
	RuntimeSample sample = {.side = words, .side_count = size / 8};
	Process process = {.ended = 1};
	struct {
		const Process *process;
		ProcessContext context;
	} reader = {.process = &process};
	g_auto(RuntimeStack) stack;

	runtime_stack_init(&stack);
	process_context_parse(&reader.context, data, size);
	otel_runtime.read(&reader, &sample, &stack);
	go_runtime.read(NULL, &sample, &stack);
	g_assert_cmpuint(stack.attributes->len % 2, ==, 0);
	process_context_clear(&reader.context);
	return 0;
}
