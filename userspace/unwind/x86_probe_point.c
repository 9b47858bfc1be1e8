#include "unwind/x86_probe_point.h"

#include "unwind/x86_decode.h"

#define MAX_PASSED 8
#define MAX_FUNCTION_BYTES (256U << 10)
/* The frame, and the arguments that a probe on an allocator reads. */
#define KEPT_REGISTERS \
	(1U << X86_RSP | 1U << X86_RBP | 1U << X86_RDI | 1U << X86_RSI | 1U << X86_RDX | \
	 1U << X86_RCX)

/* With no prefix, but for the one that pushes r8 to r15. */
static gboolean is_emulated(Cursor code)
{
	guint8 first = cursor_u8(&code), second = cursor_u8(&code);

	return ((first == 0x41 ? second : first) & 0xf8) == 0x50 || (first & 0xf0) == 0x70 ||
	       (first == 0x0f && (second & 0xf0) == 0x80) || first == 0xe8 || first == 0xe9 ||
	       first == 0xeb || first == 0x90;
}

/* Moves, comparisons and plain arithmetic, which always go on to the next instruction. */
static gboolean can_be_passed(Cursor code, const X86Instruction *instruction)
{
	guint8 opcode = cursor_u8(&code);

	if (instruction->operation == X86_ENDBR)
		return TRUE;
	if ((opcode & 0xf0) == 0x40)
		opcode = cursor_u8(&code);
	return instruction->operation != X86_INVALID && !(instruction->written & KEPT_REGISTERS) &&
	       ((opcode < 0x40 && (opcode & 7) < 6) || (opcode >= 0x80 && opcode <= 0x8b) ||
		opcode == 0x8d || (opcode & 0xf8) == 0xb8);
}

/* Whether the function may jump to a place after its entry and up to `point`, as a loop does. */
static gboolean may_jump_within(Cursor code, gint64 point)
{
	for (gint64 next = 0; cursor_left(&code);) {
		X86Instruction instruction = x86_decode(code);
		X86Operation operation = instruction.operation;

		next += instruction.length;
		if (operation == X86_INVALID || !cursor_bytes(&code, instruction.length))
			return TRUE;
		if ((operation == X86_JUMP || operation == X86_BRANCH || operation == X86_CALL) &&
		    next + instruction.number > 0 && next + instruction.number <= point)
			return TRUE;
	}
	return FALSE;
}

guint32 x86_probe_point(Cursor function)
{
	Cursor code = function;
	guint32 point = 0;

	if (cursor_left(&function) > MAX_FUNCTION_BYTES)
		return 0;
	for (guint passed = 0; passed <= MAX_PASSED && cursor_left(&code); passed++) {
		if (is_emulated(code))
			return point && !may_jump_within(function, point) ? point : 0;

		X86Instruction instruction = x86_decode(code);

		if (!can_be_passed(code, &instruction))
			break;
		cursor_bytes(&code, instruction.length);
		point += instruction.length;
	}
	return 0;
}
