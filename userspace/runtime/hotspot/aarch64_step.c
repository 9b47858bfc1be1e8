/* Follows arm64 instructions for return_search.c. */
#define ARCH_HEADER "bpf/arch/aarch64.h"

#include "bpf/runtime/hotspot.h"
#include "runtime/hotspot/return_search.h"
#include "runtime/hotspot/step.h"

#define THROWING_PC_REGISTER 3
#define LOST_IN_CALL (((1U << 19) - 1) | 1U << A64_LR)

/* For the places where 31 is the zero register. */
static RegisterValue get(const Path *path, guint number)
{
	return number == A64_SP ? (RegisterValue){0, TRUE} : path->registers[number];
}

static void set(Path *path, guint number, RegisterValue value)
{
	if (number != A64_SP)
		path->registers[number] = value;
}

static RegisterValue sum(RegisterValue one, RegisterValue other, gint64 factor)
{
	return (RegisterValue){one.number + other.number * factor, one.is_known && other.is_known};
}

static void transfer(struct walk *walk, Path *path, guint32 word, guint number,
		     RegisterValue address)
{
	if (a64_writes_target(word))
		set(path, number, path_load(walk, path, address));
	else
		path_store(path, address, get(path, number));
}

/* The bytes that an ld1 or st1 moves its base by. */
static RegisterValue vectors_step(const Path *path, guint32 word)
{
	static const guint8 counts[16] = {
		[0] = 4, [2] = 4, [4] = 3, [6] = 3, [7] = 1, [8] = 2, [10] = 2};

	if (a64_source(word) != A64_SP)
		return path->registers[a64_source(word)];
	return (RegisterValue){(8ULL << (word >> 30 & 1)) * counts[word >> 12 & 15], TRUE};
}

/* Only whole general registers are followed, and only to and from the stack. */
static void access_memory(struct walk *walk, Path *path, guint32 word)
{
	RegisterValue *base = &path->registers[a64_base(word)], address = *base;

	address.is_known &= a64_base(word) == A64_SP || a64_base(word) == A64_FP;
	*base = a64_is_stepping_vectors(word) ? sum(*base, vectors_step(path, word), 1)
					      : value_plus(*base, a64_writeback(word));
	if (a64_is_of_vectors(word))
		return;
	if (a64_is_pair(word)) {
		address = value_plus(address, a64_pair_offset(word));
		address.is_known &= word >> 30 == 2;
		transfer(walk, path, word, a64_target(word), address);
		transfer(walk, path, word, a64_second(word), value_plus(address, 8));
		return;
	}
	/* ldr and str by a scaled offset; by a signed one, which may be added afterwards. */
	if ((word & 0xff800000) == 0xf9000000)
		address = value_plus(address, 8LL * (word >> 10 & 0xfff));
	else if ((word & 0xffa00000) == 0xf8000000)
		address = value_plus(address, (word >> 10 & 3) == 1 ? 0 : a64_signed(word, 12, 9));
	else
		address.is_known = FALSE;
	transfer(walk, path, word, a64_target(word), address);
}

/* The number in a logical instruction that has one run of ones in its 64 bits. */
static guint64 bit_run(guint32 word)
{
	guint64 ones = ~0ULL >> (63 - (word >> 10 & 63));
	guint rotation = word >> 16 & 63;

	return ones >> rotation | ones << (-rotation & 63);
}

static void execute(struct walk *walk, Path *path, guint32 word)
{
	guint target = a64_target(word);
	RegisterValue base = path->registers[a64_base(word)];
	guint64 number = (word >> 5 & 0xffffULL) << (word >> 21 & 3) * 16;

	if (a64_is_access(word))
		access_memory(walk, path, word);
	else if (a64_is_add(word))
		path->registers[target] = value_plus(base, a64_addend(word));
	else if (a64_is_add_register(word) && (word & 0x7c00) == 0x6000) /* of all 64 bits */
		path->registers[target] =
			sum(base, get(path, a64_source(word)), word & 1 << 30 ? -1 : 1);
	else if (a64_is_add_register(word))
		path->registers[target].is_known = FALSE;
	else if (a64_is_align(word))
		path->registers[target] = (RegisterValue){base.number & ~15ULL, base.is_known};
	else if (a64_is_move(word))
		set(path, target, get(path, a64_source(word)));
	else if ((word & 0xbf800000) == 0x92800000) /* movz and movn */
		set(path, target, (RegisterValue){word & 1 << 30 ? number : ~number, TRUE});
	else if ((word & 0xffc003e0) == 0xb24003e0) /* orr xd, xzr, #n */
		set(path, target, (RegisterValue){bit_run(word), TRUE});
	else if (a64_writes_target(word))
		set(path, target, (RegisterValue){0});
}

/* Moves the walk to the caller, if the path has come to its frame. */
static gboolean leave(struct walk *walk, const Path *path, guint32 word)
{
	const RegisterValue *registers = path->registers;
	RegisterValue sp = registers[A64_SP], fp = registers[A64_FP];
	RegisterValue link = registers[a64_is_return(word) ? a64_base(word) : A64_LR];
	RegisterValue operands = registers[HOTSPOT_OPERANDS_REGISTER];
	RegisterValue sender_sp = registers[HOTSPOT_LAYOUT(walk)->sender_register & 31];
	gboolean is_stub = !HOTSPOT_STATE(walk)->is_nmethod;

	/* A stub that has called the VM goes to an exception's handler. */
	if (is_stub && a64_is_computed_jump(word) &&
	    (!link.is_known || hotspot_is_in_blob(walk, link.number)))
		link = registers[THROWING_PC_REGISTER];

	guint64 pc = arch_return_address(walk, link.number);

	/* Native code calls stubs too. */
	if (!link.is_known || !sp.is_known ||
	    !(hotspot_is_code(walk, pc) || (is_stub && a64_is_return(word))))
		return FALSE;
	if (a64_is_computed_jump(word) && !hotspot_is_far_jump(walk, path->pc)) {
		if (!is_stub)
			return FALSE;
		/* An adapter enters the interpreter, with arguments below its caller's frame. */
		if (operands.is_known && operands.number == sp.number && sender_sp.is_known &&
		    sender_sp.number - sp.number < HOTSPOT_MAX_STUB_FRAME)
			sp = sender_sp;
	}
	return walk_return(walk, pc, sp.number, fp.is_known ? fp.number : 0) == WALK_GOING;
}

static gboolean advance(ReturnSearch *search, Path *path)
{
	Cursor code = return_search_code(search, path->pc);
	guint32 word = cursor_u32(&code);
	guint64 target = path->pc + a64_distance(word);

	if (a64_is_jump(word) && return_search_holds(search, target)) {
		path->pc = target;
		return TRUE;
	}
	if (a64_is_jump(word) || a64_is_computed_jump(word) || a64_is_return(word)) {
		search->has_left = leave(search->walk, path, word);
		return FALSE;
	}
	if (a64_is_branch(word))
		return_search_fork(search, path, target);
	else if (a64_is_call(word) || a64_is_computed_call(word))
		path_forget(path, LOST_IN_CALL);
	else
		execute(search->walk, path, word);
	path->pc += 4;
	return !a64_is_trap(word);
}

int jvm_aarch64_step(struct walk *walk)
{
	static const PathRules rules = {PATH_REGISTERS, A64_SP, A64_FP, advance};
	int stop = hotspot_step(walk);

	return stop == WALK_COMPLEX ? return_search_step(walk, &rules) : stop;
}
