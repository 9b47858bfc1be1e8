/* The functions that give away Ruby's layout are read from a process, which can make them anything.
 */
#include "runtime/ruby/machine_code.h"

static void examine(const RubyCpu *cpu, const RubyFunction *function)
{
	for (gsize at = 0; at < function->size;) {
		gsize end = cpu->decode(function, at).end;

		g_assert(end > at);
		at = end;
	}
	cpu->find_tls_slot(function);
	cpu->find_ids(function);
	cpu->find_collector(function, &(struct ruby_layout){0});
	cpu->find_shapes(function);
}

int LLVMFuzzerTestOneInput(const guint8 *data, gsize size)
{
	RubyFunction function = {.address = 0x200000, .size = MIN(size, sizeof(function.code))};

	memcpy(function.code, data, function.size);
	examine(&ruby_x86_64, &function);
	examine(&ruby_arm64, &function);
	return 0;
}
