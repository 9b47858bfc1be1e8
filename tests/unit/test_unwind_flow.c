/* The analysis of x86-64 instructions, on real libraries whose CFI is hidden from it. */
#include "tests/unit/support/unwinding.h"
#include "unwind/entries.h"
#include "unwind/x86_decode.h"

#define LIBRARIES "/usr/lib/x86_64-linux-gnu/"

typedef struct {
	guint total, unknown, wrong;
} Tally;

static void compare_rules(struct unwind_rule truth, struct unwind_rule found, Tally *tally)
{
	tally->total++;
	/* Either of two registers may lead to the CFA; then there is nothing to compare. */
	if (found.kind == RULE_NONE || found.cfa_register != truth.cfa_register) {
		tally->unknown++;
		return;
	}
	/* CFI may note a save late, and need not note a restore. */
	tally->wrong += found.cfa_offset != truth.cfa_offset ||
			(found.fp_place == PLACE_CFA && truth.fp_place == PLACE_CFA &&
			 found.fp_operand != truth.fp_operand);
}

static void compare_with_cfi(const char *path, double most_unknown, double most_wrong)
{
	g_autoptr(Specimen) described = specimen_open(path);
	g_autoptr(Specimen) bare = described ? specimen_open(path) : NULL;
	Tally tally = {0};

	if (!bare)
		return;
	specimen_hide_cfi(bare);
	Entries *entries = entries_from_eh_frame(described->image);
	X86Instruction instruction;
	Fde fde;

	for (guint32 i = 0; entries_get(entries, i, &fde); i++) {
		for (guint64 address = fde.span.start; address < fde.span.end;
		     address += instruction.length) {
			struct unwind_rule truth = specimen_rule(described, address);

			instruction = x86_decode(image_at(described->image, address));
			if (instruction.operation != X86_NOP && truth.kind == RULE_CFA)
				compare_rules(truth, specimen_rule(bare, address), &tally);
		}
	}
	entries_free(entries);
	g_test_message("%u instructions, %u unknown, %u differ", tally.total, tally.unknown,
		       tally.wrong);
	g_assert_cmpuint(tally.total, >, 50000);
	g_assert_cmpfloat(tally.unknown, <=, tally.total * most_unknown);
	g_assert_cmpfloat(tally.wrong, <=, tally.total * most_wrong);
}

static void test_agrees_with_compiler(gconstpointer path)
{
	compare_with_cfi(path, 0.02, 0.0001);
}

/* Some of glibc's assembly pushes registers that its CFI does not mention. */
static void test_agrees_with_libc(void)
{
	compare_with_cfi(LIBRARIES "libc.so.6", 0.02, 0.001);
}

/* GMP's assembly has no CFI, and is full of computed jumps. */
static void test_gmp_assembly_has_rules(void)
{
	g_autoptr(Specimen) gmp = specimen_open(LIBRARIES "libgmp.so.10");
	Tally tally = {0};
	X86Instruction instruction;
	Fde fde;

	if (!gmp)
		return;
	Span text = specimen_section(gmp, ".text");
	Entries *entries = entries_from_eh_frame(gmp->image);

	for (guint64 address = text.start; address < text.end; address += instruction.length) {
		instruction = x86_decode(image_at(gmp->image, address));
		if (instruction.operation == X86_NOP ||
		    (entries_get(entries, entries_find(entries, address), &fde) &&
		     span_has(fde.span, address)))
			continue;
		tally.total++;
		tally.unknown += specimen_rule(gmp, address).kind == RULE_NONE;
	}
	entries_free(entries);
	g_assert_cmpuint(tally.total, >, 1000);
	g_test_message("%u instructions, %u unknown", tally.total, tally.unknown);
	g_assert_cmpuint(tally.unknown, <=, tally.total / 100);
}

/* libc has code for every extension, from x87 to AVX-512. */
static void test_lengths_agree_with_objdump(void)
{
	g_autoptr(Specimen) libc = specimen_open(LIBRARIES "libc.so.6");
	g_autofree char *listing = NULL;
	guint64 expected = 0;
	guint count = 0;

	if (!libc)
		return;
	g_assert_true(g_spawn_command_line_sync(
		"sh -c \"objdump -dz --no-show-raw-insn -j .text " LIBRARIES
		"libc.so.6 | grep -o '^ *[0-9a-f]*:'\"",
		&listing, NULL, NULL, NULL));
	for (char *line = listing; *line; line += strlen(":\n"), count++) {
		guint64 address = g_ascii_strtoull(line, &line, 16);
		Cursor code = image_at(libc->image, address);
		X86Instruction instruction = x86_decode(code);

		g_assert_cmphex(address, ==, expected ?: address);
		/* objdump joins fwait to the instruction after it. */
		expected = *code.at == 0x9b ? 0 : address + instruction.length;
	}
	g_assert_cmpuint(count, >, 100000);
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/unwind/flow/lengths-agree-with-objdump", test_lengths_agree_with_objdump);
	g_test_add_func("/unwind/flow/agrees-with-libc", test_agrees_with_libc);
	g_test_add_data_func("/unwind/flow/agrees-with-sqlite", LIBRARIES "libsqlite3.so.0",
			     test_agrees_with_compiler);
	g_test_add_data_func("/unwind/flow/agrees-with-gmp", LIBRARIES "libgmp.so.10",
			     test_agrees_with_compiler);
	g_test_add_func("/unwind/flow/gmp-assembly-has-rules", test_gmp_assembly_has_rules);
	return g_test_run();
}
