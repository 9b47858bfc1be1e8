/*
 * Generated code has no unwind rules. Where its frame has no common shape, this follows its
 * instructions to one that leaves it, and keeps track of the stack on the way.
 */
#include "runtime/hotspot/x86_64_step.h"

#include "bpf/runtime/hotspot.h"
#include "bpf/runtime/hotspot_x86_64.h"
#include "unwind/x86_decode.h"

#define MAX_INSTRUCTIONS 8192
#define MAX_FORKS 16
#define MAX_STORES 64
#define CODE_WINDOW 512
#define LONGEST_INSTRUCTION 15
#define CODE_AND_RSP 0xe48348
#define CODE_JUMP_RCX 0xe1ff

typedef struct {
	guint64 number;
	gboolean is_known;
} RegisterValue;

/* The machine, part of the way along one path. */
typedef struct {
	guint64 pc;
	guint64 return_slot; /* from which an address in generated code was last popped */
	RegisterValue registers[X86_NO_REGISTER + 1]; /* those past the real ones are never known */
	guint store_count;
	struct {
		guint64 address;
		RegisterValue value;
	} stores[MAX_STORES];
} Path;

typedef struct {
	struct walk *walk;
	guint64 blob_size;
	GArray *forks;
	GHashTable *visited;
	guint64 window_start;
	guint8 window[CODE_WINDOW];
} ReturnSearch;

static RegisterValue plus(RegisterValue value, gint64 addend)
{
	return (RegisterValue){value.number + addend, value.is_known};
}

static RegisterValue load(struct walk *walk, const Path *path, RegisterValue address)
{
	if (!address.is_known)
		return address;
	for (guint i = MIN(path->store_count, MAX_STORES); i--;)
		if (path->stores[i].address == address.number)
			return path->stores[i].value;

	RegisterValue value = {walk_stack_word(walk, address.number), FALSE};

	value.is_known = !walk->unreadable;
	walk->unreadable = 0;
	return value;
}

static void store(Path *path, RegisterValue address, RegisterValue value)
{
	guint at = 0;

	if (!address.is_known)
		return;
	while (at < path->store_count && path->stores[at].address != address.number)
		at++;
	if (at == MAX_STORES) {
		path->registers[X86_RSP].is_known = FALSE;
		return;
	}
	path->stores[at].address = address.number;
	path->stores[at].value = value;
	path->store_count = MAX(path->store_count, at + 1);
}

static void set(Path *path, guint number, RegisterValue value)
{
	if (number < X86_REGISTERS)
		path->registers[number] = value;
}

static void forget(Path *path, guint32 registers)
{
	for (guint i = 0; i < X86_REGISTERS; i++)
		if (registers >> i & 1)
			path->registers[i].is_known = FALSE;
}

static void pop(struct walk *walk, Path *path, guint number)
{
	RegisterValue value = load(walk, path, path->registers[X86_RSP]);

	if (value.is_known && hotspot_is_code(walk, value.number))
		path->return_slot = path->registers[X86_RSP].number;
	path->registers[X86_RSP].number += 8;
	set(path, number, value);
}

static void execute(struct walk *walk, Path *path, const X86Instruction *instruction, guint32 code)
{
	RegisterValue *registers = path->registers;
	RegisterValue operand = plus(registers[instruction->base], instruction->number);
	gboolean is_on_stack = instruction->base == X86_RSP || instruction->base == X86_RBP;

	switch (instruction->operation) {
	case X86_PUSH:
		store(path, plus(registers[X86_RSP], -8), registers[instruction->reg]);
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
		    is_on_stack ? load(walk, path, operand) : (RegisterValue){0});
		break;
	case X86_STORE:
		if (is_on_stack)
			store(path, operand, registers[instruction->reg]);
		break;
	case X86_CALL:
		forget(path, ~(X86_PRESERVED | 1U << X86_RSP));
		break;
	default:
		if ((code & 0xffffff) == CODE_AND_RSP)
			registers[X86_RSP].number &= (gint64)(gint8)(code >> 24);
		else
			forget(path, instruction->written);
	}
}

/* Moves the walk to the caller, if the path has come to its frame. */
static gboolean leave(struct walk *walk, const Path *path, gboolean is_return, guint32 code)
{
	RegisterValue sp = path->registers[X86_RSP], fp = path->registers[X86_RBP];
	RegisterValue pc = load(walk, path, sp),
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
		sp = plus(sender_sp, -8);
		is_found = TRUE;
	} else if (sp.is_known && sp.number == path->return_slot + 8) {
		/* An exception takes the return address, and goes to a handler in that frame. */
		sp.number -= 8;
		pc = load(walk, path, sp);
		is_found = pc.is_known;
	} else {
		is_found = is_code && (is_aligned || hotspot_is_interpreter(walk, pc.number));
	}
	return is_found && walk_return(walk, pc.number, sp.number + 8,
				       fp.is_known ? fp.number : 0) == WALK_GOING;
}

static Cursor code_at(ReturnSearch *search, guint64 pc)
{
	if (pc - search->window_start > CODE_WINDOW - LONGEST_INSTRUCTION) {
		search->window_start = pc;
		/* The last blob may end just before memory that is not there. */
		if (walk_read(search->walk, search->window, CODE_WINDOW, pc))
			walk_read(search->walk, search->window, MIN(CODE_WINDOW, 4096 - pc % 4096),
				  pc);
	}
	return cursor_of(search->window + (pc - search->window_start), LONGEST_INSTRUCTION);
}

static gboolean is_inside(const ReturnSearch *search, guint64 address)
{
	return address - HOTSPOT_STATE(search->walk)->blob < search->blob_size;
}

/* Follows a path past every branch, and notes the others. TRUE if it has led to the caller. */
static gboolean follow(ReturnSearch *search, Path *path)
{
	while (is_inside(search, path->pc) &&
	       g_hash_table_size(search->visited) < MAX_INSTRUCTIONS &&
	       g_hash_table_add(search->visited, GSIZE_TO_POINTER(path->pc))) {
		Cursor bytes = code_at(search, path->pc);
		X86Instruction instruction = x86_decode(bytes);
		guint32 code = cursor_u32(&bytes);

		path->pc += instruction.length;

		guint64 target = path->pc + instruction.number;

		switch (instruction.operation) {
		case X86_INVALID:
		case X86_TRAP:
			return FALSE;
		case X86_RETURN:
			return leave(search->walk, path, TRUE, code);
		case X86_JUMP_GOT:
		case X86_JUMP_COMPUTED:
			return leave(search->walk, path, FALSE, code);
		case X86_JUMP:
			if (!is_inside(search, target))
				return leave(search->walk, path, FALSE, code);
			path->pc = target;
			break;
		case X86_BRANCH:
			if (search->forks->len == MAX_FORKS)
				g_array_remove_index(search->forks, MAX_FORKS / 2);
			g_array_append_vals(search->forks, path, 1);
			g_array_index(search->forks, Path, search->forks->len - 1).pc = target;
			break;
		default:
			execute(search->walk, path, &instruction, code);
		}
	}
	return FALSE;
}

static gboolean run_to_caller(struct walk *walk)
{
	g_autoptr(GArray) forks = g_array_new(FALSE, FALSE, sizeof(Path));
	g_autoptr(GHashTable) visited = g_hash_table_new(NULL, NULL);
	guint64 size =
		hotspot_peek(walk, HOTSPOT_STATE(walk)->blob + HOTSPOT_LAYOUT(walk)->blob_size, 4);
	ReturnSearch search = {walk, size, forks, visited, 0, {0}};
	Path path = {.pc = walk->frame.pc};

	for (guint i = 0; walk->frame.exact && i < X86_REGISTERS; i++)
		path.registers[i] = (RegisterValue){walk->frame.regs[i], TRUE};
	path.registers[X86_RSP] = (RegisterValue){walk->frame.sp, TRUE};
	path.registers[X86_RBP] = (RegisterValue){walk->frame.fp, TRUE};
	while (!follow(&search, &path)) {
		if (!forks->len)
			return FALSE;
		path = g_array_index(forks, Path, forks->len - 1);
		g_array_set_size(forks, forks->len - 1);
	}
	return TRUE;
}

int jvm_x86_64_step(struct walk *walk)
{
	struct hotspot_state *state = HOTSPOT_STATE(walk);
	int stop = hotspot_step(walk);

	if (stop != WALK_COMPLEX)
		return stop;
	walk->unreadable = 0;
	if (run_to_caller(walk))
		stop = WALK_GOING;
	else if (state->is_nmethod && state->frame_size && walk->frame.sp % 16 == 0)
		stop = hotspot_return(walk, walk->frame.sp + state->frame_size - 8, 1);
	*(state->is_nmethod ? &state->caller_sp : &state->stub_caller_sp) = walk->frame.sp;
	return stop == WALK_COMPLEX ? WALK_BAD_FRAME : stop;
}
