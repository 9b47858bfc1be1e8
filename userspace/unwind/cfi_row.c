#include "unwind/cfi_row.h"

#include "unwind/expression.h"

struct CfiRow {
	guint16 size; /* of all this */
	guint16 machine;
	Row row;
	guint8 expressions[];
};

static gboolean move_expression(CfiRow *flat, Value *value, const guint8 *expressions)
{
	if (value->kind != VALUE_EXPRESSION && value->kind != VALUE_AT_EXPRESSION)
		return TRUE;
	if (flat->size + value->length > CFI_ROW_MAX)
		return FALSE;
	gint32 offset = flat->size - (gint32)sizeof(*flat);

	memcpy(flat->expressions + offset, expressions + value->operand, value->length);
	value->operand = offset;
	flat->size += value->length;
	return TRUE;
}

CfiRow *row_flatten(const Row *row, const guint8 *expressions, const Cpu *cpu)
{
	g_autofree CfiRow *flat = g_malloc0(CFI_ROW_MAX);

	flat->size = sizeof(*flat);
	flat->machine = cpu->machine;
	flat->row = *row;
	if (!move_expression(flat, &flat->row.cfa, expressions))
		return NULL;
	for (guint i = 0; i < COLUMNS; i++)
		if (!move_expression(flat, &flat->row.columns[i], expressions))
			return NULL;
	return g_memdup2(flat, flat->size);
}

gsize cfi_row_size(const CfiRow *row)
{
	return row->size;
}

CfiRow *cfi_row_new(const void *bytes, gsize size)
{
	if (size < sizeof(CfiRow) || size > CFI_ROW_MAX)
		return NULL;
	g_autofree CfiRow *row = g_memdup2(bytes, size);

	return row->size == size && cpu_of(row->machine) ? g_steal_pointer(&row) : NULL;
}

/* `cfa` is NULL while the CFA itself is being worked out. */
static gboolean evaluate(const CfiRow *row, const ExpressionFrame *frame, Value value,
			 const guint64 *cfa, guint64 *result)
{
	Cursor code = cursor_of(row->expressions, row->size - sizeof(*row));

	switch (value.kind) {
	case VALUE_REGISTER:
		if (!expression_register(frame, value.column, result))
			return FALSE;
		*result += value.operand;
		return TRUE;
	case VALUE_CFA:
	case VALUE_AT_CFA:
		if (!cfa)
			return FALSE;
		*result = *cfa + value.operand;
		break;
	case VALUE_EXPRESSION:
	case VALUE_AT_EXPRESSION:
		cursor_seek(&code, value.operand);
		if (!expression_evaluate(frame, cursor_slice(&code, value.length), cfa, result))
			return FALSE;
		break;
	default:
		return FALSE;
	}
	return value.kind == VALUE_CFA || value.kind == VALUE_EXPRESSION ||
	       frame->read(frame->context, *result, result);
}

/* A column's rule, with the ABI's defaults spelt out. */
static Value rule_of(const Row *row, const Cpu *cpu, guint column)
{
	Value value = row->columns[column];

	if (column == cpu->sp && value.kind <= VALUE_UNDEFINED)
		return (Value){.kind = VALUE_CFA};
	if (value.kind == VALUE_SAME ||
	    (value.kind == VALUE_DEFAULT &&
	     (cpu->preserved >> column & 1 || column == row->return_column)))
		return cpu->has_link || column != cpu->return_column ? value_in_register(column, 0)
								     : (Value){0};
	return value;
}

CfiStep cfi_row_step(const CfiRow *row, CfiRegisters *registers, CfiRead *read, void *context)
{
	const Row *rules = &row->row;
	const Cpu *cpu = cpu_of(row->machine);
	const ExpressionFrame frame = {cpu, registers, read, context};
	CfiRegisters caller = {0};
	guint64 cfa, result = 1;

	if (rules->return_column >= COLUMNS ||
	    (rules->kind == ROW_CLONE && !expression_register(&frame, cpu->result, &result)))
		return CFI_FAILED;
	if (rules->kind == ROW_ENTRY || result == 0 ||
	    rules->columns[rules->return_column].kind == VALUE_UNDEFINED)
		return CFI_ENTRY;
	if (!evaluate(row, &frame, rules->cfa, NULL, &cfa) ||
	    !evaluate(row, &frame, rule_of(rules, cpu, rules->return_column), &cfa, &caller.pc))
		return CFI_FAILED;
	caller.pc &= cpu->address_mask;
	/* The register that held the return address says nothing of the caller's own. */
	for (guint i = 0; i < CFI_REGISTERS; i++)
		if (i != rules->return_column &&
		    evaluate(row, &frame, rule_of(rules, cpu, i), &cfa, &caller.value[i]))
			caller.known |= 1ULL << i;
	if (!(caller.known >> cpu->sp & 1))
		return CFI_FAILED;
	*registers = caller;
	return rules->kind == ROW_INTERRUPT || rules->kind == ROW_SIGNAL ? CFI_INTERRUPTED
									 : CFI_CALLER;
}
