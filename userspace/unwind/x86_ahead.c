/* Every path to a return agrees about the frame, so the search is for the shortest. */
#include "unwind/x86_ahead.h"

#include "unwind/x86_decode.h"

#define PATHS_MAX 256
#define INSTRUCTIONS_MAX 4096
#define FRAME_MAX (1 << 30)

/* A value, in terms of the stack or frame pointer where the reading began. */
typedef struct {
	guint8 base;	  /* X86_NO_REGISTER if it is not known */
	guint8 is_loaded; /* it is the word at that address */
	gint32 offset;
} Term;

/* The last register to be loaded with a whole address. */
typedef struct {
	guint64 value;
	guint16 reg_bit; /* 0 if there is none */
	guint8 encoded;
} Constant;

typedef struct {
	guint64 address;
	Constant constant;
	Term sp, fp;
	Term saved_fp; /* where this path has stored the frame pointer that it began with */
	Term at_call;  /* the stack pointer at its last call */
} CodePath;

typedef struct {
	X86Fetch *fetch;
	void *context;
	CodePath paths[PATHS_MAX]; /* in the order of their finding, and each to a new address */
	guint count, instructions;
	X86Ahead result;
} AheadSearch;

static const Term unknown = {.base = X86_NO_REGISTER}, first_fp = {.base = X86_RBP};

static gboolean is_known(Term term)
{
	return term.base != X86_NO_REGISTER;
}

static gboolean are_equal(Term a, Term b)
{
	return is_known(a) && a.base == b.base && a.is_loaded == b.is_loaded &&
	       a.offset == b.offset;
}

static Term sum(Term term, gint64 addend)
{
	if (term.is_loaded || ABS(term.offset + addend) > FRAME_MAX)
		return unknown;
	term.offset += (gint32)addend;
	return term;
}

static Term value_of(const CodePath *path, guint reg)
{
	return reg == X86_RSP ? path->sp : reg == X86_RBP ? path->fp : unknown;
}

static Term word_at(const CodePath *path, Term address)
{
	if (are_equal(address, path->saved_fp))
		return first_fp;
	/* What lies below the stack pointer now is yet to be written. */
	if (address.base == X86_RSP && address.offset < 0)
		return unknown;
	address.is_loaded = TRUE;
	return address;
}

static void assign(CodePath *path, guint reg, Term value)
{
	if (reg == X86_RSP)
		path->sp = sum(value, 0);
	else if (reg == X86_RBP)
		path->fp = value;
}

static void execute(CodePath *path, const X86Instruction *instruction)
{
	const CodePath before = *path;
	Term operand = sum(value_of(path, instruction->base), instruction->number);
	gboolean stores_fp = instruction->reg == X86_RBP && are_equal(path->fp, first_fp);

	if (instruction->written >> X86_RSP & 1)
		path->sp = unknown;
	if (instruction->written >> X86_RBP & 1)
		path->fp = unknown;
	switch (instruction->operation) {
	case X86_PUSH:
		path->sp = sum(before.sp, -8);
		path->saved_fp = stores_fp ? path->sp : path->saved_fp;
		break;
	case X86_STORE:
		path->saved_fp = stores_fp && is_known(operand) ? operand : path->saved_fp;
		break;
	case X86_POP:
		path->sp = sum(before.sp, 8);
		assign(path, instruction->reg, word_at(path, before.sp));
		break;
	case X86_LEAVE:
		path->sp = sum(before.fp, 8);
		path->fp = word_at(path, sum(before.fp, 0));
		break;
	case X86_SET:
		assign(path, instruction->reg, operand);
		break;
	case X86_LOAD:
		assign(path, instruction->reg, word_at(path, operand));
		break;
	case X86_CALL:
		path->at_call = path->sp;
		break;
	default:
		break;
	}
}

/* For a path that has its return address on top of the stack. */
static struct unwind_rule rule_at_return(const CodePath *path)
{
	Term cfa = sum(path->sp, 8), fp = path->fp;
	struct unwind_rule rule = {RULE_CFA, cfa.base, PLACE_CFA, PLACE_LOST,
				   .cfa_offset = cfa.offset};

	rule.ra_operand = -8;
	if (are_equal(fp, first_fp)) {
		rule.fp_place = PLACE_SAME;
	} else if (fp.is_loaded && is_known(fp) && (fp.base == cfa.base || fp.base == X86_RBP)) {
		rule.fp_place = fp.base == cfa.base ? PLACE_CFA : PLACE_FP;
		rule.fp_operand = fp.offset - (fp.base == cfa.base ? cfa.offset : 0);
	}
	return rule;
}

/*
 * A call may never return, and then the path runs on into another function. The stack is aligned at
 * every call, so that one's return is out by a word.
 */
static gboolean is_aligned_return(const CodePath *path)
{
	return path->at_call.base != path->sp.base ||
	       ((guint32)path->sp.offset + 8 - path->at_call.offset) % 16 == 0;
}

/* TRUE if it is the answer. */
static gboolean note_return(X86Ahead *result, const CodePath *path)
{
	if (!is_known(path->sp) || path->sp.offset < 0)
		return FALSE;
	if (is_aligned_return(path))
		result->rule = rule_at_return(path);
	else if (result->unaligned.kind == RULE_NONE)
		result->unaligned = rule_at_return(path);
	return result->rule.kind != RULE_NONE;
}

static void add_path(AheadSearch *search, CodePath path, guint64 address)
{
	for (guint i = 0; i < search->count; i++)
		if (search->paths[i].address == address)
			return;
	path.address = address;
	if (search->count < PATHS_MAX)
		search->paths[search->count++] = path;
}

/* JITs make a far jump by "movabs $ADDRESS,%REG", perhaps a sum, and "jmp *%REG". */
static void track_constant(Constant *constant, const X86Instruction *instruction, Cursor code)
{
	guint8 prefix = cursor_u8(&code), opcode = cursor_u8(&code);

	if ((prefix & ~1) == 0x48 && (opcode & ~7) == 0xb8)
		*constant = (Constant){cursor_u64(&code), instruction->written,
				       (prefix & 1) << 3 | (opcode & 7)};
	else if (instruction->operation == X86_SET && instruction->reg == instruction->base &&
		 instruction->written == constant->reg_bit)
		constant->value += instruction->number;
	else if (instruction->written & constant->reg_bit || instruction->operation == X86_CALL)
		*constant = (Constant){0};
}

/* Of a jump through that register, or through a word just after the jump; else 0. */
static guint64 far_target(const Constant *constant, Cursor code)
{
	guint8 first = cursor_u8(&code), high = first == 0x41 ? 8 : 0;

	if ((high ? cursor_u8(&code) : first) != 0xff)
		return 0;

	guint8 operand = cursor_u8(&code);

	if (operand == 0x25)
		return cursor_u32(&code) ? 0 : cursor_u64(&code);
	return constant->reg_bit && operand >> 3 == 0x1c &&
			       (high | (operand & 7)) == constant->encoded
		       ? constant->value
		       : 0;
}

/* Follows a path as far as its next branch. TRUE if that ends the search. */
static gboolean follow(AheadSearch *search, CodePath path)
{
	for (guint64 start = path.address; search->instructions++ < INSTRUCTIONS_MAX;) {
		Cursor code = search->fetch(search->context, path.address);

		if (!cursor_left(&code)) {
			if (path.address != start || search->count == 1 || !is_known(path.sp))
				return FALSE;
			search->result.rule = rule_at_return(&path);
			search->result.exit = path.address;
			return TRUE;
		}

		X86Instruction instruction = x86_decode(code);
		guint64 next = path.address + instruction.length,
			far = far_target(&path.constant, code);

		if (instruction.operation == X86_RETURN)
			return note_return(&search->result, &path);
		if (far || instruction.operation == X86_JUMP || instruction.operation == X86_BRANCH)
			add_path(search, path, far ?: next + instruction.number);
		if (instruction.operation == X86_BRANCH)
			add_path(search, path, next);
		track_constant(&path.constant, &instruction, code);
		/* Zeros decode too, but they are memory that has yet to be used. */
		if (far || instruction.operation >= X86_BRANCH ||
		    instruction.operation == X86_INVALID || cursor_u16(&code) == 0)
			return FALSE;
		execute(&path, &instruction);
		path.address = next;
	}
	return TRUE;
}

X86Ahead x86_read_ahead(guint64 address, gboolean is_after_call, X86Fetch *fetch, void *context)
{
	const Term sp = {.base = X86_RSP};
	AheadSearch search = {.fetch = fetch, .context = context};

	add_path(&search, (CodePath){0, {0}, sp, first_fp, unknown, is_after_call ? sp : unknown},
		 address);
	for (guint i = 0; i < search.count && !follow(&search, search.paths[i]); i++)
		continue;
	return search.result;
}

gboolean x86_ends_with_call(const guint8 *bytes, gint32 *distance)
{
	/* A direct call's operand could pass for a shorter instruction, so it is tried first. */
	static const guint8 lengths[] = {5, 2, 3, 4, 6, 7, 8};

	for (guint i = 0; i < G_N_ELEMENTS(lengths); i++) {
		X86Instruction instruction =
			x86_decode(cursor_of(bytes + X86_CALL_MAX - lengths[i], lengths[i]));

		if (instruction.operation == X86_CALL && instruction.length == lengths[i]) {
			*distance = instruction.number;
			return TRUE;
		}
	}
	return FALSE;
}
