#include "unwind/x86_frame.h"

#include "unwind/cpu.h"

X86Frame x86_frame_at_entry(guint32 function)
{
	X86Frame frame = {
		.intact = X86_PRESERVED, .return_register = X86_NO_REGISTER, .function = function};

	for (guint reg = 0; reg < X86_REGISTERS; reg++)
		frame.depth[reg] = reg == X86_RSP ? X86_ENTRY_DEPTH : X86_UNKNOWN;
	return frame;
}

/* The depth of `base` + `offset`. */
static gint32 depth_of(const X86Frame *frame, guint base, gint32 offset)
{
	gint64 depth = (gint64)frame->depth[base] - offset;

	return frame->depth[base] == X86_UNKNOWN || ABS(depth) > G_MAXINT32 ? X86_UNKNOWN
									    : (gint32)depth;
}

/* The register to find the CFA from, or X86_NO_REGISTER. */
static guint anchor_of(const X86Frame *frame)
{
	/* A true frame pointer stays right whatever becomes of the stack pointer. */
	if (frame->depth[X86_RBP] == 16 && frame->slot[X86_RBP] == 16)
		return X86_RBP;
	if (frame->depth[X86_RSP] != X86_UNKNOWN)
		return X86_RSP;
	for (guint reg = 0; reg < X86_REGISTERS; reg++)
		if (frame->depth[reg] != X86_UNKNOWN)
			return reg;
	return X86_NO_REGISTER;
}

static void store(X86Frame *frame, guint reg, gint32 depth)
{
	if (depth == X86_ENTRY_DEPTH && reg == frame->return_register)
		frame->return_register = X86_NO_REGISTER;
	if (depth > X86_ENTRY_DEPTH && reg < X86_REGISTERS && frame->intact >> reg & 1 &&
	    !frame->slot[reg])
		frame->slot[reg] = depth;
}

static void load(X86Frame *frame, guint reg, gint32 depth)
{
	if (reg < X86_REGISTERS && depth > 0 && frame->slot[reg] == depth) {
		frame->slot[reg] = 0;
		frame->intact |= 1U << reg;
	}
}

static void overwrite(X86Frame *frame, guint registers)
{
	frame->intact &= ~registers;
	for (registers &= X86_TRACKED; registers; registers &= registers - 1)
		frame->depth[__builtin_ctz(registers)] = X86_UNKNOWN;
}

static void pop(X86Frame *frame, guint reg, gint32 depth)
{
	load(frame, reg, depth);
	/* vfork keeps its return address where the child cannot overwrite it. */
	if (depth == X86_ENTRY_DEPTH)
		frame->return_register = reg;
	frame->depth[X86_RSP] = reg == X86_RSP ? X86_UNKNOWN : depth;
	frame->depth[X86_RSP] = depth_of(frame, X86_RSP, 8);
}

/* Slots that the stack pointer has left behind are soon overwritten. */
static void release_slots(X86Frame *frame, gint32 old_depth)
{
	gint32 depth = frame->depth[X86_RSP];

	if (depth == X86_UNKNOWN || (old_depth != X86_UNKNOWN && depth >= old_depth))
		return;
	for (guint reg = 0; reg < X86_REGISTERS; reg++)
		if (frame->slot[reg] > depth)
			frame->slot[reg] = 0;
}

/*
 * A switch of fibers saves every preserved register, and takes its next stack pointer from an
 * argument. The fiber there was left by the same code, so its frame has the same shape.
 */
static gboolean switches_fibers(const X86Frame *frame, const X86Instruction *instruction)
{
	if ((instruction->operation != X86_SET && instruction->operation != X86_LOAD) ||
	    instruction->reg != X86_RSP ||
	    (instruction->base != X86_RDI && instruction->base != X86_RSI))
		return FALSE;
	for (guint reg = 0; reg < X86_REGISTERS; reg++)
		if (X86_PRESERVED >> reg & 1 &&
		    (!frame->slot[reg] || frame->depth[reg] != X86_UNKNOWN))
			return FALSE;
	return TRUE;
}

gboolean x86_frame_execute(X86Frame *frame, const X86Instruction *instruction)
{
	gint32 top = frame->depth[X86_RSP], base = frame->depth[X86_RBP];
	gint32 operand = depth_of(frame, instruction->base, instruction->number);
	guint reg = instruction->reg;

	if (frame->return_register != X86_NO_REGISTER &&
	    (instruction->operation == X86_CALL ||
	     instruction->written >> frame->return_register & 1))
		return FALSE;
	if (switches_fibers(frame, instruction))
		return TRUE;
	overwrite(frame, instruction->written);
	switch (instruction->operation) {
	case X86_PUSH:
		frame->depth[X86_RSP] = depth_of(frame, X86_RSP, -8);
		store(frame, reg, frame->depth[X86_RSP]);
		break;
	case X86_POP:
		pop(frame, reg, top);
		break;
	case X86_LEAVE:
		overwrite(frame, 1U << X86_RBP);
		pop(frame, X86_RBP, base);
		break;
	case X86_SET:
		if (X86_TRACKED >> reg & 1)
			frame->depth[reg] = operand;
		break;
	case X86_STORE:
		store(frame, reg, operand);
		break;
	case X86_LOAD:
		load(frame, reg, operand);
		break;
	default:
		break;
	}
	release_slots(frame, top);
	return anchor_of(frame) != X86_NO_REGISTER;
}

gboolean x86_frame_meet(X86Frame *restrict frame, const X86Frame *restrict other)
{
	frame->intact &= other->intact;
	for (guint reg = 0; reg < X86_REGISTERS; reg++) {
		frame->depth[reg] =
			frame->depth[reg] == other->depth[reg] ? frame->depth[reg] : X86_UNKNOWN;
		frame->slot[reg] = frame->slot[reg] == other->slot[reg] ? frame->slot[reg] : 0;
	}
	return frame->return_register == other->return_register &&
	       anchor_of(frame) != X86_NO_REGISTER;
}

Row x86_frame_row(const X86Frame *frame)
{
	Row row = cpu_frameless_row(&cpu_x86_64, 0);
	guint anchor = anchor_of(frame);

	row.cfa = value_in_register(anchor, frame->depth[anchor]);
	if (frame->return_register != X86_NO_REGISTER)
		row.columns[X86_RIP] = value_in_register(frame->return_register, 0);
	for (guint reg = 0; reg < X86_REGISTERS; reg++) {
		if (frame->slot[reg])
			row.columns[reg] = value_at_cfa(-frame->slot[reg]);
		else if ((X86_PRESERVED & ~frame->intact) >> reg & 1)
			row.columns[reg].kind = VALUE_UNDEFINED;
	}
	return row;
}
