/* From a full row to the compact rule that says the same, where there is one. */
#include <dwarf.h>

#include "unwind/cpu.h"

static Cursor expression_of(Value value, const guint8 *expressions)
{
	return cursor_of(expressions + value.operand, value.length);
}

static gboolean take_operation(Cursor *code, guint8 operation)
{
	return cursor_left(code) > 0 && *code->at == operation && cursor_bytes(code, 1);
}

/* A register plus an offset. */
static gboolean take_base(Cursor *code, guint8 *column, gint32 *offset)
{
	guint8 operation = cursor_u8(code);
	gint64 number = cursor_sleb(code);

	*column = operation - DW_OP_breg0;
	*offset = (gint32)number;
	return *column < 32 && *offset == number && !code->failed;
}

/* What linkers write for a lazy PLT, each of whose entries pushes a word part of the way in. */
static gboolean take_plt(Cursor *code, struct unwind_rule *rule)
{
	static const guint8 before[] = {DW_OP_breg16, 0, DW_OP_lit15, DW_OP_and};
	static const guint8 after[] = {DW_OP_ge, DW_OP_lit3, DW_OP_shl, DW_OP_plus};
	const guint8 *bytes = cursor_bytes(code, sizeof(before) + 1 + sizeof(after));

	if (!bytes || memcmp(bytes, before, sizeof(before)) != 0 ||
	    memcmp(bytes + sizeof(before) + 1, after, sizeof(after)) != 0)
		return FALSE;
	rule->kind = RULE_PLT;
	rule->cfa_addend = (gint16)(bytes[sizeof(before)] - DW_OP_lit0);
	return rule->cfa_addend >= 0 && rule->cfa_addend < 16;
}

/* What follows a load: a number to add, or else 0. */
static guint64 take_addend(Cursor *code)
{
	return take_operation(code, DW_OP_plus_uconst) ? cursor_uleb(code) : 0;
}

static gboolean compact_cfa(Value cfa, const guint8 *expressions, const Cpu *cpu,
			    struct unwind_rule *rule)
{
	rule->kind = RULE_CFA;
	if (cfa.kind == VALUE_REGISTER) {
		rule->cfa_register = cfa.column;
		rule->cfa_offset = cfa.operand;
		return cfa.column < 32;
	}
	Cursor code = expression_of(cfa, expressions);

	if (!take_base(&code, &rule->cfa_register, &rule->cfa_offset))
		return FALSE;
	if (take_operation(&code, DW_OP_deref)) {
		guint64 addend = take_addend(&code);

		rule->kind = RULE_CFA_LOADED;
		if (!addend && take_operation(&code, DW_OP_deref)) {
			rule->kind = RULE_CFA_LINKED;
			addend = take_addend(&code);
		}
		if (addend > G_MAXINT16)
			return FALSE;
		rule->cfa_addend = (gint16)addend;
	} else if (cursor_left(&code) > 0 && (cpu->has_link || !take_plt(&code, rule))) {
		return FALSE;
	}
	return cursor_left(&code) == 0 && !code.failed;
}

static gboolean compact_place(Value value, const guint8 *expressions, const Cpu *cpu, __u8 *place,
			      gint32 *operand)
{
	*operand = 0;
	switch (value.kind) {
	case VALUE_DEFAULT:
	case VALUE_SAME:
		*place = PLACE_SAME;
		return TRUE;
	case VALUE_UNDEFINED:
		*place = PLACE_LOST;
		return TRUE;
	case VALUE_AT_CFA:
		*place = PLACE_CFA;
		*operand = value.operand;
		return TRUE;
	case VALUE_REGISTER:
		*place = PLACE_REGISTER;
		*operand = value.column;
		return value.column < 32;
	case VALUE_AT_EXPRESSION: {
		Cursor code = expression_of(value, expressions);
		guint8 column;

		*place = PLACE_FP;
		return take_base(&code, &column, operand) && column == cpu->fp &&
		       cursor_left(&code) == 0;
	}
	default:
		return FALSE;
	}
}

static gboolean compact_call(const Row *row, const guint8 *expressions, const Cpu *cpu,
			     struct unwind_rule *rule)
{
	Value sp = row->columns[cpu->sp], ra = row->columns[row->return_column];
	gint32 ra_operand;

	/* The walker takes the CFA for the caller's stack pointer. */
	if (sp.kind > VALUE_UNDEFINED && (sp.kind != VALUE_CFA || sp.operand != 0))
		return FALSE;
	if (row->return_column != cpu->return_column && ra.kind <= VALUE_SAME)
		ra = value_in_register(row->return_column, 0);
	else if (ra.kind == VALUE_REGISTER && ra.column == cpu->return_column)
		ra.kind = VALUE_SAME;
	if (!compact_cfa(row->cfa, expressions, cpu, rule) ||
	    !compact_place(ra, expressions, cpu, &rule->ra_place, &ra_operand) ||
	    !compact_place(row->columns[cpu->fp], expressions, cpu, &rule->fp_place,
			   &rule->fp_operand))
		return FALSE;
	rule->ra_operand = (gint16)ra_operand;
	return rule->ra_operand == ra_operand;
}

struct unwind_rule row_compact(const Row *row, const guint8 *expressions, const Cpu *cpu)
{
	struct unwind_rule rule = {0};

	if (row->kind == ROW_SIGNAL)
		return (struct unwind_rule){.kind = RULE_SIGNAL};
	if (row->return_column >= COLUMNS)
		return rule;
	ValueKind ra = row->columns[row->return_column].kind;

	if (row->kind == ROW_ENTRY || ra == VALUE_UNDEFINED)
		return (struct unwind_rule){.kind = RULE_ENTRY};
	if ((row->cfa.kind != VALUE_REGISTER && row->cfa.kind != VALUE_EXPRESSION) ||
	    (ra <= VALUE_SAME && !cpu->has_link))
		return rule;
	if (row->kind == ROW_CALL && compact_call(row, expressions, cpu, &rule))
		return rule;
	return (struct unwind_rule){.kind = RULE_COMPLEX};
}
