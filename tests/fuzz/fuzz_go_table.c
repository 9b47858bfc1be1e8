/* Go's function table: names, lines, inlined frames and unwind rules. */
#include "elf/go/function.h"
#include "unwind/table.h"

static void ask_names(const GoTable *table)
{
	SourceFrame frames[GO_FRAMES_MAX];
	GoFunction function;

	for (guint32 i = 0; i < MIN(go_table_count(table), 64); i++) {
		if (!go_table_get(table, i, &function))
			continue;
		guint count = go_table_frames(table, (function.span.start + function.span.end) / 2,
					      frames);

		for (guint j = 0; j < count; j++)
			g_assert_true(strlen(frames[j].name) + strlen(frames[j].file) > 0);
	}
}

int LLVMFuzzerTestOneInput(const guint8 *data, size_t size)
{
	g_autoptr(Image) image = image_take(g_memdup2(data, size), size);
	g_autoptr(GoTable) table = image ? go_table_new(image) : NULL;

	if (table) {
		g_autoptr(UnwindTable) rules = unwind_table_new(image, NULL);

		ask_names(table);
		unwind_table_chunk(rules, 0);
	}
	return 0;
}
