/* A package's index and a split unit's ranges, and the flattening of what those give. */
#include "elf/split_tables.h"

int LLVMFuzzerTestOneInput(const guint8 *data, size_t size)
{
	g_autoptr(GArray) spans = g_array_new(FALSE, FALSE, sizeof(NestedSpan));
	Cursor input = cursor_of(data, size), part = package_part(input, 1, 1, input);

	g_assert_cmpuint(cursor_left(&part), <=, size);
	for (guint32 i = 0; i < 8; i++)
		range_list_read(&(RangeLists){input, input, 16, 4 + i % 2, i & 2 ? 4 : 8}, i / 4,
				i & 4, (NestedSpan){.value = i, .depth = i % 3}, spans);

	g_autoptr(GArray) steps = spans_flatten(spans);

	for (guint i = 0; i < spans->len; i++)
		g_assert_true(spans->len > 512 ||
			      spans_find((SpanStep *)steps->data, steps->len,
					 g_array_index(spans, NestedSpan, i).span.end - 1));
	return 0;
}
