#include "format/folded.h"
#include "tests/unit/support/every_format.h"

int LLVMFuzzerTestOneInput(const guint8 *data, size_t size)
{
	g_autoptr(GBytes) bytes = g_bytes_new_static(data, size);
	g_autoptr(Input) input = input_new(bytes);
	g_autoptr(Profile) profile = folded_read(input, NULL);

	if (profile)
		write_every_format(profile);
	return 0;
}
