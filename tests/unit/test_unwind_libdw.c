/* Our rules and full rows give the caller that libdw's rows give, on every row of real files. */
#include <dwarf.h>
#include <elfutils/libdw.h>
#include <glob.h>

#include "tests/unit/support/unwinding.h"
#include "unwind/fibers.h"

typedef struct {
	Specimen *specimen;
	const Cpu *cpu;
	gboolean checks_every_full_row;
	guint rows, complex;
	/* The place at hand. */
	Dwarf_Frame *frame;
	CfiRegisters registers;
	guint64 cfa;
} Comparison;

static guint64 register_value(const Comparison *comparison, guint number)
{
	if (comparison->cpu == &cpu_x86_64 && number == 16)
		return comparison->registers.pc;
	return comparison->registers.value[number == 65 ? 32 : number];
}

static guint64 binary(guint8 atom, guint64 a, guint64 b)
{
	switch (atom) {
	case DW_OP_plus:
		return a + b;
	case DW_OP_minus:
		return a - b;
	case DW_OP_mul:
		return a * b;
	case DW_OP_and:
		return a & b;
	case DW_OP_shl:
		return a << b;
	case DW_OP_ge:
		return a >= b;
	default:
		g_error("operation %#x", atom);
	}
}

/* Only the operations that the files use. */
static guint64 evaluate(const Comparison *comparison, const Dwarf_Op *ops, size_t count,
			gboolean is_location)
{
	guint64 stack[16] = {0};
	guint top = 0;

	for (const Dwarf_Op *op = ops; op < ops + count; op++) {
		if (op->atom == DW_OP_regx)
			return register_value(comparison, op->number);
		if (op->atom == DW_OP_stack_value)
			return stack[top];
		if (op->atom == DW_OP_call_frame_cfa)
			stack[++top] = comparison->cfa;
		else if (op->atom == DW_OP_bregx)
			stack[++top] = register_value(comparison, op->number) + op->number2;
		else if (op->atom >= DW_OP_breg0 && op->atom <= DW_OP_breg31)
			stack[++top] =
				register_value(comparison, op->atom - DW_OP_breg0) + op->number;
		else if (op->atom >= DW_OP_lit0 && op->atom <= DW_OP_lit31)
			stack[++top] = op->atom - DW_OP_lit0;
		else if (op->atom >= DW_OP_const1u && op->atom <= DW_OP_consts)
			stack[++top] = op->number;
		else if (op->atom == DW_OP_plus_uconst)
			stack[top] += op->number;
		else if (op->atom == DW_OP_deref)
			stack[top] = made_up_word(stack[top]);
		else if (op->atom == DW_OP_drop)
			top--;
		else if (--top > 0)
			stack[top] = binary(op->atom, stack[top], stack[top + 1]);
	}
	return is_location ? made_up_word(stack[top]) : stack[top];
}

typedef enum {
	UNDEFINED,
	UNCHANGED,
	RESTORED,
} Fate;

static Fate callers_value(const Comparison *comparison, int number, guint64 *value)
{
	Dwarf_Op room[3], *ops;
	size_t count;

	g_assert_cmpint(dwarf_frame_register(comparison->frame, number, room, &ops, &count), ==, 0);
	*value =
		count ? evaluate(comparison, ops, count, TRUE) : register_value(comparison, number);
	return count ? RESTORED : ops ? UNDEFINED : UNCHANGED;
}

static guint64 place_value(const Comparison *comparison, enum rule_place place, int operand,
			   guint column)
{
	const guint64 *values = comparison->registers.value;

	if (place == PLACE_SAME || place == PLACE_REGISTER)
		return values[place == PLACE_SAME ? column : (guint)operand];
	return made_up_word((place == PLACE_CFA ? comparison->cfa : values[comparison->cpu->fp]) +
			    operand);
}

static void check_rule(const Comparison *comparison, struct unwind_rule rule, guint64 ra)
{
	const Cpu *cpu = comparison->cpu;
	guint64 cfa = comparison->registers.value[rule.cfa_register] + rule.cfa_offset, fp;

	if (rule.kind == RULE_CFA_LINKED)
		cfa = made_up_word(cfa);
	if (rule.kind == RULE_CFA_LOADED || rule.kind == RULE_CFA_LINKED)
		cfa = made_up_word(cfa) + rule.cfa_addend;
	else if (rule.kind == RULE_PLT)
		cfa += (int)(comparison->registers.pc & 15) >= rule.cfa_addend ? 8 : 0;
	else
		g_assert_cmpint(rule.kind, ==, RULE_CFA);
	g_assert_cmphex(cfa, ==, comparison->cfa);
	g_assert_cmphex(place_value(comparison, rule.ra_place, rule.ra_operand, cpu->return_column),
			==, ra);
	if (callers_value(comparison, cpu->fp, &fp) != UNDEFINED || rule.fp_place != PLACE_LOST)
		g_assert_cmphex(place_value(comparison, rule.fp_place, rule.fp_operand, cpu->fp),
				==, fp);
}

static void check_full_row(const Comparison *comparison, guint64 ra, gboolean is_signal)
{
	const Cpu *cpu = comparison->cpu;
	g_autofree CfiRow *row = specimen_row(comparison->specimen, comparison->registers.pc);
	CfiRegisters caller = comparison->registers;
	guint64 expected;

	g_assert_nonnull(row);
	g_assert_cmpint(cfi_row_step(row, &caller, made_up_read, NULL), ==,
			is_signal ? CFI_INTERRUPTED : CFI_CALLER);
	g_assert_cmphex(caller.pc, ==, ra & cpu->address_mask);
	for (int i = 0; i < (cpu->has_link ? 32 : 16); i++) {
		Fate fate = callers_value(comparison, i, &expected);

		if (i == cpu->sp && fate != RESTORED)
			expected = comparison->cfa;
		else if (i == cpu->return_column ||
			 (fate != RESTORED && !(cpu->preserved >> i & 1)))
			continue;
		g_assert_true(caller.known >> i & 1);
		g_assert_cmphex(caller.value[i], ==, expected);
	}
}

/* A C library has just one, that of makecontext(). */
static gboolean is_in_fiber_base(const Image *image, guint64 address)
{
	g_autoptr(GArray) bases = fibers_find_bases(image, image_segment(image, address)->span);

	if (!bases->len)
		return FALSE;

	Span first = g_array_index(bases, Span, 0);

	/* It is found again without its first instruction, where that is optional. */
	return first.end == g_array_index(bases, Span, bases->len - 1).end &&
	       span_has(first, address);
}

static void check_address(Comparison *comparison, guint64 address)
{
	struct unwind_rule rule = specimen_rule(comparison->specimen, address);
	bool is_signal;
	int ra_number = dwarf_frame_info(comparison->frame, NULL, NULL, &is_signal);
	Dwarf_Op *ops;
	size_t count;
	guint64 ra, start, end;

	comparison->registers = made_up_registers(address);
	g_assert_cmpint(dwarf_frame_cfa(comparison->frame, &ops, &count), ==, 0);
	comparison->cfa = evaluate(comparison, ops, count, FALSE);
	Fate fate = callers_value(comparison, ra_number, &ra);

	if (rule.kind == RULE_ENTRY) {
		g_assert_true(unwind_table_function(comparison->specimen->table,
						    specimen_offset(comparison->specimen, address),
						    &start, &end));
		g_assert_true(fate == UNDEFINED || start == comparison->specimen->image->entry ||
			      is_in_fiber_base(comparison->specimen->image, address));
		return;
	}
	g_assert_cmpint(rule.kind == RULE_SIGNAL, ==, is_signal);
	comparison->complex += rule.kind == RULE_COMPLEX;
	if (rule.kind != RULE_COMPLEX && !is_signal)
		check_rule(comparison, rule, ra);
	if (rule.kind != RULE_CFA || comparison->checks_every_full_row)
		check_full_row(comparison, ra, is_signal);
}

static void check_section(Comparison *comparison, Dwarf_CFI *cfi, const char *name)
{
	Span span = specimen_section(comparison->specimen, name);

	for (Dwarf_Addr address = span.start, end; address < span.end; address = end) {
		end = address + 1;
		if (dwarf_cfi_addrframe(cfi, address, &comparison->frame) != 0)
			continue;
		dwarf_frame_info(comparison->frame, NULL, &end, NULL);
		check_address(comparison, address);
		check_address(comparison, end - 1);
		comparison->rows++;
		free(comparison->frame);
	}
}

static void compare(const char *pattern, gboolean checks_every_full_row, guint least_rows)
{
	glob_t found;

	glob(pattern, GLOB_NOCHECK, NULL, &found);
	g_autoptr(Specimen) specimen = specimen_open(found.gl_pathv[0]);

	globfree(&found);
	if (!specimen)
		return;
	Comparison comparison = {
		.specimen = specimen,
		.cpu = cpu_of(specimen->image->machine),
		.checks_every_full_row = checks_every_full_row,
	};
	Dwarf_CFI *cfi = dwarf_getcfi_elf(specimen->image->elf);

	check_section(&comparison, cfi, ".plt");
	check_section(&comparison, cfi, ".text");
	dwarf_cfi_end(cfi);
	g_test_message("%u rows, about %u of them complex", comparison.rows,
		       comparison.complex / 2);
	g_assert_cmpuint(comparison.rows, >, least_rows);
	g_assert_cmpuint(comparison.complex / 2, <, comparison.rows / 100);
}

static void test_library(gconstpointer pattern)
{
	compare(pattern, TRUE, 10000);
}

static void test_very_large_library(void)
{
	compare("/usr/lib/*-linux-gnu/libLLVM*.so.1*", FALSE, 500000);
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_data_func("/unwind/libdw/libc", "/usr/lib/*-linux-gnu/libc.so.6", test_library);
	g_test_add_data_func("/unwind/libdw/openssl", "/usr/lib/*-linux-gnu/libcrypto.so.3",
			     test_library);
	g_test_add_data_func("/unwind/libdw/arm64-libc", "/usr/aarch64-linux-gnu/lib/libc.so.6",
			     test_library);
	g_test_add_data_func("/unwind/libdw/ppc64le-libc",
			     "/usr/powerpc64le-linux-gnu/lib/libc.so.6", test_library);
	g_test_add_func("/unwind/libdw/llvm", test_very_large_library);
	return g_test_run();
}
