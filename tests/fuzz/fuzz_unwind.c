/* Any ELF file: its unwind entries, its instructions, and the full rows that come of them. */
#include "tests/unit/support/unwinding.h"

static void step(const CfiRow *row)
{
	CfiRegisters registers = made_up_registers(0);

	if (row)
		cfi_row_step(row, &registers, made_up_read, NULL);
}

static void ask(UnwindTable *table)
{
	RuleChunk chunk = unwind_table_chunk(table, 0);
	guint64 start, end;

	g_assert_true(chunk.row_count > 0 && chunk.rows[0].start == 0);
	for (guint32 i = 0; i < chunk.row_count; i++) {
		g_assert_true(i == 0 || chunk.rows[i].start > chunk.rows[i - 1].start);
		g_assert_true(chunk.rows[i].rule < chunk.rule_count);
	}
	/* Each row of code with no CFI costs an analysis, so ask for one, a complex one if
	 * possible. */
	guint32 chosen = chunk.row_count / 2;

	for (guint32 i = 0; i < chunk.row_count; i++)
		if (chunk.rules[chunk.rows[i].rule].kind == RULE_COMPLEX)
			chosen = i;
	g_autofree CfiRow *row = unwind_table_row(table, chunk.rows[chosen].start);

	step(row);
	unwind_table_function(table, chunk.rows[chosen].start, &start, &end);
}

int LLVMFuzzerTestOneInput(const guint8 *data, size_t size)
{
	g_autofree CfiRow *row = cfi_row_new(data, size);
	g_autoptr(Image) image = image_take(g_memdup2(data, size), size);
	g_autoptr(UnwindTable) table =
		image ? unwind_table_new(image, NULL)
		      : unwind_table_new_raw(EM_X86_64, data, size, 0x2000, 0, 0x2000);

	step(row);
	ask(table);
	return 0;
}
