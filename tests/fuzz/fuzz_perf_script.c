#include "format/perf_script.h"
#include "tests/unit/support/every_format.h"

int LLVMFuzzerTestOneInput(const guint8 *data, size_t size)
{
	g_autoptr(GBytes) bytes = g_bytes_new_static(data, size);
	g_autoptr(Input) input = input_new(bytes);
	g_autoptr(Profile) profile =
		input_fill_all(input, NULL) && perf_script_is_likely(input_held(input)->str)
			? perf_script_read(input, NULL)
			: NULL;

	if (profile)
		write_every_format(profile);
	return 0;
}
