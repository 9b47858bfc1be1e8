#include "unwind/program.h"

#include <dwarf.h>

/* Beyond this many remembered states, the rest of a function gets no rules. */
#define REMEMBERED_MAX 16
/* Newer than elfutils 0.188. */
#define CFA_NEGATE_RA_STATE_WITH_PC 0x2c

typedef struct {
	const Fde *fde;
	const Image *image;
	const Cpu *cpu;
	RowSink *sink;
	Cursor code;
	guint64 address;
	Row row, initial;
	guint depth;
	Row remembered[REMEMBERED_MAX];
} Machine;

static void advance_to(Machine *machine, guint64 address)
{
	if (address < machine->address) {
		cursor_fail(&machine->code);
		return;
	}
	Span span = {machine->address, MIN(address, machine->fde->span.end)};

	if (machine->cpu->emit_corrected)
		machine->cpu->emit_corrected(machine->image, span, &machine->row,
					     machine->fde->section, machine->sink);
	else
		row_emit(machine->sink, span, &machine->row, machine->fde->section);
	machine->address = span.end;
}

static void advance(Machine *machine, guint64 delta)
{
	if (!machine->code.failed)
		advance_to(machine, machine->address + delta * machine->fde->cie.code_factor);
}

static guint8 column_of(const Machine *machine, guint64 number)
{
	guint8 column = cpu_column(machine->cpu, number);

	return column == COLUMN_NONE && number == machine->fde->cie.return_register ? COLUMN_PC
										    : column;
}

static guint8 read_column(Machine *machine)
{
	return column_of(machine, cursor_uleb(&machine->code));
}

static gint32 checked_offset(Machine *machine, guint64 offset)
{
	if ((gint64)offset != (gint32)offset)
		cursor_fail(&machine->code);
	return (gint32)offset;
}

static gint32 read_factored(Machine *machine, gboolean is_signed, int sign)
{
	guint64 number = cursor_leb(&machine->code, is_signed);

	return checked_offset(machine, number * machine->fde->cie.data_factor * sign);
}

static Value read_expression(Machine *machine, ValueKind kind)
{
	guint64 length = cursor_uleb(&machine->code);
	const guint8 *bytes = cursor_bytes(&machine->code, length);

	if (!bytes || length > G_MAXUINT16) {
		cursor_fail(&machine->code);
		return (Value){0};
	}
	return (Value){.kind = kind, .length = length, .operand = bytes - machine->fde->section};
}

static void set(Machine *machine, guint8 column, Value value)
{
	if (column < COLUMNS)
		machine->row.columns[column] = value;
}

static void restore(Machine *machine, guint8 column)
{
	if (column < COLUMNS)
		machine->row.columns[column] = machine->initial.columns[column];
}

/* The operands that follow the register, in an instruction that gives that register a rule. */
static Value read_value(Machine *machine, guint8 opcode)
{
	switch (opcode) {
	case DW_CFA_offset_extended:
	case DW_CFA_offset_extended_sf:
		return value_at_cfa(read_factored(machine, opcode == DW_CFA_offset_extended_sf, 1));
	case DW_CFA_GNU_negative_offset_extended:
		return value_at_cfa(read_factored(machine, FALSE, -1));
	case DW_CFA_val_offset:
	case DW_CFA_val_offset_sf:
		return (Value){
			.kind = VALUE_CFA,
			.operand = read_factored(machine, opcode == DW_CFA_val_offset_sf, 1),
		};
	case DW_CFA_undefined:
		return (Value){.kind = VALUE_UNDEFINED};
	case DW_CFA_same_value:
		return (Value){.kind = VALUE_SAME};
	case DW_CFA_register:
		return value_in_register(read_column(machine), 0);
	case DW_CFA_expression:
		return read_expression(machine, VALUE_AT_EXPRESSION);
	case DW_CFA_val_expression:
		return read_expression(machine, VALUE_EXPRESSION);
	default:
		cursor_fail(&machine->code);
		return (Value){0};
	}
}

static void define_cfa(Machine *machine, guint8 opcode)
{
	Value *cfa = &machine->row.cfa;

	if (opcode == DW_CFA_def_cfa_expression) {
		*cfa = read_expression(machine, VALUE_EXPRESSION);
	} else if (opcode == DW_CFA_def_cfa || opcode == DW_CFA_def_cfa_sf) {
		*cfa = value_in_register(read_column(machine), 0);
	} else if (cfa->kind != VALUE_REGISTER) {
		/* Half a rule cannot amend an expression. The next whole one recovers. */
		*cfa = (Value){.kind = VALUE_UNDEFINED};
	}
	if (opcode == DW_CFA_def_cfa_register)
		cfa->column = read_column(machine);
	else if (opcode == DW_CFA_def_cfa || opcode == DW_CFA_def_cfa_offset)
		cfa->operand = checked_offset(machine, cursor_uleb(&machine->code));
	else if (opcode != DW_CFA_def_cfa_expression)
		cfa->operand = read_factored(machine, TRUE, 1);
}

static void execute_extended(Machine *machine, guint8 opcode)
{
	Cursor *code = &machine->code;

	switch (opcode) {
	case DW_CFA_nop:
	/* A return address loses its signature bits whether it is signed or not. */
	case DW_CFA_AARCH64_negate_ra_state:
	case CFA_NEGATE_RA_STATE_WITH_PC:
		break;
	case DW_CFA_GNU_args_size:
		cursor_uleb(code);
		break;
	case DW_CFA_set_loc:
		advance_to(machine, fde_read_address(machine->fde, code));
		break;
	case DW_CFA_advance_loc1:
	case DW_CFA_advance_loc2:
	case DW_CFA_advance_loc4:
		advance(machine, cursor_uint(code, 1U << (opcode - DW_CFA_advance_loc1)));
		break;
	case DW_CFA_def_cfa:
	case DW_CFA_def_cfa_sf:
	case DW_CFA_def_cfa_register:
	case DW_CFA_def_cfa_offset:
	case DW_CFA_def_cfa_offset_sf:
	case DW_CFA_def_cfa_expression:
		define_cfa(machine, opcode);
		break;
	case DW_CFA_remember_state:
		if (machine->depth == REMEMBERED_MAX)
			cursor_fail(code);
		else
			machine->remembered[machine->depth++] = machine->row;
		break;
	case DW_CFA_restore_state:
		if (machine->depth == 0)
			cursor_fail(code);
		else
			machine->row = machine->remembered[--machine->depth];
		break;
	case DW_CFA_restore_extended:
		restore(machine, read_column(machine));
		break;
	default: {
		guint8 column = read_column(machine);

		set(machine, column, read_value(machine, opcode));
	}
	}
}

static gboolean execute(Machine *machine, Cursor code)
{
	machine->code = code;
	while (cursor_left(&machine->code) > 0 && machine->address < machine->sink->wanted.end) {
		guint8 opcode = cursor_u8(&machine->code);
		guint8 operand = opcode & 0x3f;

		switch (opcode & 0xc0) {
		case DW_CFA_advance_loc:
			advance(machine, operand);
			break;
		case DW_CFA_offset:
			set(machine, column_of(machine, operand),
			    value_at_cfa(read_factored(machine, FALSE, 1)));
			break;
		case DW_CFA_restore:
			restore(machine, column_of(machine, operand));
			break;
		default:
			execute_extended(machine, opcode);
		}
	}
	return !machine->code.failed;
}

void program_run(const Fde *fde, const Image *image, const Cpu *cpu, RowSink *sink)
{
	Machine machine; /* not cleared: most of it is the stack of remembered rows */

	machine.fde = fde;
	machine.image = image;
	machine.cpu = cpu;
	machine.sink = sink;
	machine.address = fde->span.start;
	machine.depth = 0;
	machine.row = (Row){
		.kind = fde->cie.is_signal ? ROW_INTERRUPT : ROW_CALL,
		.return_column = column_of(&machine, fde->cie.return_register),
	};
	machine.initial = machine.row;
	if (!execute(&machine, fde->cie.program))
		return;
	machine.initial = machine.row;
	if (execute(&machine, fde->program))
		advance_to(&machine, fde->span.end);
}
