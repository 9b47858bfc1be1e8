#include "tests/unit/support/jit_fuzzing.h"

int LLVMFuzzerTestOneInput(const guint8 *data, gsize size)
{
	jit_fuzz_file(data, size, FALSE);
	return 0;
}
