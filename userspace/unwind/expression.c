#include "unwind/expression.h"

#include <dwarf.h>

/* An expression that passes either of these fails, and the stack is truncated there. */
#define STACK_MAX 32
#define STEPS_MAX 512

/* Any fault fails `code`, which ends the run. */
typedef struct {
	const ExpressionFrame *frame;
	Cursor code;
	guint depth;
	guint64 stack[STACK_MAX];
} Evaluator;

gboolean expression_register(const ExpressionFrame *frame, guint column, guint64 *value)
{
	/* Without a link register, the return address's column is the PC itself. */
	if (column == frame->cpu->return_column && !frame->cpu->has_link) {
		*value = frame->registers->pc;
		return TRUE;
	}
	if (column >= CFI_REGISTERS || !(frame->registers->known >> column & 1))
		return FALSE;
	*value = frame->registers->value[column];
	return TRUE;
}

static void push(Evaluator *evaluator, guint64 value)
{
	if (evaluator->depth == STACK_MAX)
		cursor_fail(&evaluator->code);
	else
		evaluator->stack[evaluator->depth++] = value;
}

static guint64 peek(Evaluator *evaluator, guint index)
{
	if (index < evaluator->depth)
		return evaluator->stack[evaluator->depth - 1 - index];
	cursor_fail(&evaluator->code);
	return 0;
}

static guint64 pop(Evaluator *evaluator)
{
	guint64 value = peek(evaluator, 0);

	evaluator->depth -= evaluator->depth > 0;
	return value;
}

static void push_register(Evaluator *evaluator, guint64 number)
{
	guint64 value = 0;

	if (!expression_register(evaluator->frame, cpu_column(evaluator->frame->cpu, number),
				 &value))
		cursor_fail(&evaluator->code);
	push(evaluator, value + cursor_sleb(&evaluator->code));
}

static void load(Evaluator *evaluator, guint size)
{
	const ExpressionFrame *frame = evaluator->frame;
	guint64 address = pop(evaluator), word = 0;

	if (size == 0 || size > 8 || evaluator->code.failed ||
	    !frame->read(frame->context, address, &word))
		cursor_fail(&evaluator->code);
	else
		push(evaluator, word & (G_MAXUINT64 >> (64 - 8 * size)));
}

static void push_constant(Evaluator *evaluator, guint8 operation)
{
	guint size = 1U << ((operation - DW_OP_const1u) / 2), unused = 64 - 8 * size;
	guint64 value = cursor_uint(&evaluator->code, size);
	gboolean is_signed = (operation - DW_OP_const1u) % 2;

	push(evaluator, is_signed ? (guint64)((gint64)(value << unused) >> unused) : value);
}

static void jump(Evaluator *evaluator, gboolean taken)
{
	gint16 distance = (gint16)cursor_u16(&evaluator->code);

	if (taken)
		cursor_seek(&evaluator->code, cursor_offset(&evaluator->code) + distance);
}

/* Moves the top of the stack under the next `count` values. */
static void sink_top(Evaluator *evaluator, guint count)
{
	guint64 top = peek(evaluator, 0);

	peek(evaluator, count);
	if (evaluator->code.failed)
		return;
	guint64 *bottom = &evaluator->stack[evaluator->depth - 1 - count];

	memmove(bottom + 1, bottom, count * sizeof(*bottom));
	*bottom = top;
}

static guint64 combine(Evaluator *evaluator, guint8 operation)
{
	guint64 b = pop(evaluator), a = pop(evaluator);

	switch (operation) {
	case DW_OP_and:
		return a & b;
	case DW_OP_or:
		return a | b;
	case DW_OP_xor:
		return a ^ b;
	case DW_OP_plus:
		return a + b;
	case DW_OP_minus:
		return a - b;
	case DW_OP_mul:
		return a * b;
	case DW_OP_shl:
		return b < 64 ? a << b : 0;
	case DW_OP_shr:
		return b < 64 ? a >> b : 0;
	case DW_OP_shra:
		return (gint64)a >> MIN(b, 63);
	case DW_OP_eq:
		return a == b;
	case DW_OP_ne:
		return a != b;
	case DW_OP_ge:
		return (gint64)a >= (gint64)b;
	case DW_OP_gt:
		return (gint64)a > (gint64)b;
	case DW_OP_le:
		return (gint64)a <= (gint64)b;
	case DW_OP_lt:
		return (gint64)a < (gint64)b;
	default:
		if (operation == DW_OP_mod && b != 0)
			return a % b;
		if (operation == DW_OP_div && b != 0)
			return b == G_MAXUINT64 ? -a : (guint64)((gint64)a / (gint64)b);
		cursor_fail(&evaluator->code);
		return 0;
	}
}

static void execute(Evaluator *evaluator, guint8 operation)
{
	Cursor *code = &evaluator->code;

	switch (operation) {
	case DW_OP_nop:
		break;
	case DW_OP_lit0 ... DW_OP_lit31:
		push(evaluator, operation - DW_OP_lit0);
		break;
	case DW_OP_const1u ... DW_OP_const8s:
		push_constant(evaluator, operation);
		break;
	case DW_OP_constu:
	case DW_OP_consts:
		push(evaluator, cursor_leb(code, operation == DW_OP_consts));
		break;
	case DW_OP_breg0 ... DW_OP_breg31:
		push_register(evaluator, operation - DW_OP_breg0);
		break;
	case DW_OP_bregx:
		push_register(evaluator, cursor_uleb(code));
		break;
	case DW_OP_deref:
	case DW_OP_deref_size:
		load(evaluator, operation == DW_OP_deref ? 8 : cursor_u8(code));
		break;
	case DW_OP_dup:
	case DW_OP_over:
		push(evaluator, peek(evaluator, operation == DW_OP_over));
		break;
	case DW_OP_pick:
		push(evaluator, peek(evaluator, cursor_u8(code)));
		break;
	case DW_OP_drop:
		pop(evaluator);
		break;
	case DW_OP_swap:
	case DW_OP_rot:
		sink_top(evaluator, operation == DW_OP_swap ? 1 : 2);
		break;
	case DW_OP_abs:
	case DW_OP_neg: {
		guint64 value = pop(evaluator);

		push(evaluator, operation == DW_OP_neg || (gint64)value < 0 ? -value : value);
		break;
	}
	case DW_OP_not:
		push(evaluator, ~pop(evaluator));
		break;
	case DW_OP_plus_uconst:
		push(evaluator, pop(evaluator) + cursor_uleb(code));
		break;
	case DW_OP_skip:
	case DW_OP_bra:
		jump(evaluator, operation == DW_OP_skip || pop(evaluator) != 0);
		break;
	default:
		push(evaluator, combine(evaluator, operation));
	}
}

gboolean expression_evaluate(const ExpressionFrame *frame, Cursor code, const guint64 *first,
			     guint64 *result)
{
	Evaluator evaluator = {.frame = frame, .code = code};

	if (first)
		push(&evaluator, *first);
	for (guint steps = 0; cursor_left(&evaluator.code) > 0; steps++) {
		if (steps == STEPS_MAX)
			return FALSE;
		execute(&evaluator, cursor_u8(&evaluator.code));
	}
	*result = pop(&evaluator);
	return !evaluator.code.failed;
}
