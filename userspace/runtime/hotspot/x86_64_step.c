/* Follows x86-64 instructions for return_search.c. */
#define ARCH_HEADER "bpf/arch/x86_64.h"

#include "bpf/runtime/hotspot.h"
#include "runtime/hotspot/return_search.h"
#include "runtime/hotspot/step.h"
#include "unwind/x86_decode.h"

#define CODE_AND_RSP 0xe48348
#define CODE_JUMP_RCX 0xe1ff

/* The registers past the real ones are never known. */
G_STATIC_ASSERT(X86_NO_REGISTER < PATH_REGISTERS);

static void set(Path *path, guint number, RegisterValue value)
{
	if (number < X86_REGISTERS)
		path->registers[number] = value;
}

static void pop(struct walk *walk, Path *path, guint number)
{
	RegisterValue value = path_load(walk, path, path->registers[X86_RSP]);

	if (value.is_known && hotspot_is_code(walk, value.number))
		path->return_slot = path->registers[X86_RSP].number;
	path->registers[X86_RSP].number += 8;
	set(path, number, value);
}

static void execute(struct walk *walk, Path *path, const X86Instruction *instruction, guint32 code)
{
	RegisterValue *registers = path->registers;
	RegisterValue operand = value_plus(registers[instruction->base], instruction->number);
	gboolean is_on_stack = instruction->base == X86_RSP || instruction->base == X86_RBP;

	switch (instruction->operation) {
	case X86_PUSH:
		path_store(path, value_plus(registers[X86_RSP], -8), registers[instruction->reg]);
		registers[X86_RSP].number -= 8;
		break;
	case X86_POP:
		pop(walk, path, instruction->reg);
		break;
	case X86_LEAVE:
		registers[X86_RSP] = registers[X86_RBP];
		pop(walk, path, X86_RBP);
		break;
	case X86_SET:
		set(path, instruction->reg, operand);
		break;
	case X86_LOAD:
		set(path, instruction->reg,
		    is_on_stack ? path_load(walk, path, operand) : (RegisterValue){0});
		break;
	case X86_STORE:
		if (is_on_stack)
			path_store(path, operand, registers[instruction->reg]);
		break;
	case X86_CALL:
		path_forget(path, ~(X86_PRESERVED | 1U << X86_RSP));
		break;
	default:
		if ((code & 0xffffff) == CODE_AND_RSP)
			registers[X86_RSP].number &= (gint64)(gint8)(code >> 24);
		else
			path_forget(path, instruction->written);
	}
}

/* Moves the walk to the caller, if the path has come to its frame. */
static gboolean leave(struct walk *walk, const Path *path, gboolean is_return, guint32 code)
{
	RegisterValue sp = path->registers[X86_RSP], fp = path->registers[X86_RBP];
	RegisterValue pc = path_load(walk, path, sp),
		      sender_sp = path->registers[HOTSPOT_BYTECODE_REGISTER];
	gboolean is_code = pc.is_known && hotspot_is_code(walk, pc.number);
	gboolean is_aligned = sp.number % 16 == 8, is_found;

	if (HOTSPOT_STATE(walk)->is_nmethod) {
		is_found = is_code && is_aligned;
	} else if (is_return) {
		is_found = pc.is_known; /* native code calls stubs too */
	} else if ((guint16)code == CODE_JUMP_RCX && is_code && sender_sp.is_known &&
		   sender_sp.number - sp.number < HOTSPOT_MAX_STUB_FRAME) {
		/* An adapter enters the interpreter, with arguments below its caller's frame. */
		sp = value_plus(sender_sp, -8);
		is_found = TRUE;
	} else if (sp.is_known && sp.number == path->return_slot + 8) {
		/* An exception takes the return address, and goes to a handler in that frame. */
		sp.number -= 8;
		pc = path_load(walk, path, sp);
		is_found = pc.is_known;
	} else {
		is_found = is_code && (is_aligned || hotspot_is_interpreter(walk, pc.number));
	}
	return is_found && walk_return(walk, pc.number, sp.number + 8,
				       fp.is_known ? fp.number : 0) == WALK_GOING;
}

static gboolean advance(ReturnSearch *search, Path *path)
{
	Cursor bytes = return_search_code(search, path->pc);
	X86Instruction instruction = x86_decode(bytes);
	guint32 code = cursor_u32(&bytes);

	path->pc += instruction.length;

	guint64 target = path->pc + instruction.number;

	switch (instruction.operation) {
	case X86_INVALID:
	case X86_TRAP:
		return FALSE;
	case X86_JUMP:
		path->pc = target;
		if (return_search_holds(search, target))
			return TRUE;
		G_GNUC_FALLTHROUGH;
	case X86_RETURN:
	case X86_JUMP_GOT:
	case X86_JUMP_COMPUTED:
		search->has_left =
			leave(search->walk, path, instruction.operation == X86_RETURN, code);
		return FALSE;
	case X86_BRANCH:
		return_search_fork(search, path, target);
		return TRUE;
	default:
		execute(search->walk, path, &instruction, code);
		return TRUE;
	}
}

int jvm_x86_64_step(struct walk *walk)
{
	static const PathRules rules = {X86_REGISTERS, X86_RSP, X86_RBP, advance};
	int stop = hotspot_step(walk);

	return stop == WALK_COMPLEX ? return_search_step(walk, &rules) : stop;
}
