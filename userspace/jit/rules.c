#include "jit/rules.h"

#include "base/machine.h"
#include "unwind/table.h"

/*
 * On x86-64, CPython's trampoline was "sub $8,%rsp; call *%rcx; add $8,%rsp; ret", perhaps after an
 * endbr64, until it got a frame pointer in a release of 3.13. Its size tells which it is.
 */
#define TRAMPOLINE_SIZE 11
#define TRAMPOLINE_BODY 7 /* from the call to the end */
#define ENDBR_SIZE 4
#define DWARF_RSP 7

static gboolean is_frameless_trampoline(const JitCode *code)
{
	return HOST_MACHINE == EM_X86_64 && code->name.kind == FRAME_PYTHON &&
	       (code->size == TRAMPOLINE_SIZE || code->size == TRAMPOLINE_SIZE + ENDBR_SIZE);
}

static struct unwind_rule trampoline_rule(guint64 to_end)
{
	return (struct unwind_rule){
		.kind = RULE_CFA,
		.cfa_register = DWARF_RSP,
		.cfa_offset = to_end > 1 && to_end <= TRAMPOLINE_BODY ? 16 : 8,
		.ra_place = PLACE_CFA,
		.ra_operand = -8,
	};
}

gboolean jit_code_has_rules(const JitCode *code)
{
	return is_frameless_trampoline(code) || (code->details && code->details->eh_frame);
}

struct unwind_rule jit_code_rule_at(const JitCode *code, guint64 address)
{
	guint64 offset = address - code->start;

	if (is_frameless_trampoline(code))
		return trampoline_rule(code->size - offset);

	g_autoptr(UnwindTable) table = unwind_table_new_raw(
		HOST_MACHINE, code->details->eh_frame, code->details->eh_frame_size,
		code->start + ((code->size + 7ULL) & ~7ULL), code->start, code->size);
	RuleChunk chunk = unwind_table_chunk(table, offset >> CHUNK_SHIFT);
	guint row = chunk.row_count - 1;

	while (chunk.rows[row].start > offset % CHUNK_SIZE)
		row--;

	struct unwind_rule rule = chunk.rules[chunk.rows[row].rule];

	if (rule.kind == RULE_NONE || rule.kind == RULE_COMPLEX)
		return (struct unwind_rule){.kind = RULE_FRAME_POINTER};
	return rule;
}
