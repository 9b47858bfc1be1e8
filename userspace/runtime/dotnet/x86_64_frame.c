#include "runtime/dotnet/x86_64_frame.h"

#include "bpf/runtime/dotnet.h"
#include "runtime/snapshot.h"
#include "unwind/x86_ahead.h"
#include "unwind/x86_decode.h"

#define MAX_INSTRUCTION 16

typedef struct {
	const Memory *memory;
	guint8 bytes[MAX_INSTRUCTION];
	guint64 after_pop; /* the address that follows the last pop to be fetched */
} CodeFetch;

/*
 * A switch jumps through a register too. The JIT marks a tail call with a REX.W prefix. The stub
 * that looks up an interface's method does not, but its jump follows a pop, as no switch's does.
 */
static gboolean is_tail_call(Cursor code, gboolean follows_pop)
{
	guint8 first = cursor_u8(&code), opcode = first >> 4 == 4 ? cursor_u8(&code) : first;
	guint8 operand = cursor_u8(&code);

	return opcode == 0xff && (operand >> 3 & 7) == 4 &&
	       (operand < 0xc0 || first >> 3 == 9 || follows_pop);
}

/* A tail call leaves the stack as a return finds it. */
static Cursor fetch(void *context, guint64 address)
{
	CodeFetch *state = context;
	Cursor code = cursor_of(state->bytes, memory_read_some(state->memory, address, state->bytes,
							       MAX_INSTRUCTION));
	X86Instruction instruction = x86_decode(code);

	if (instruction.operation == X86_POP)
		state->after_pop = address + instruction.length;
	return is_tail_call(code, address == state->after_pop) ? cursor_of("\xc3", 1) : code;
}

static struct unwind_rule rule_ahead(const Memory *memory, guint64 pc, gboolean is_after_call)
{
	X86Ahead ahead = x86_read_ahead(pc, is_after_call, fetch, &(CodeFetch){.memory = memory});

	return ahead.exit ? (struct unwind_rule){.kind = RULE_NONE} : ahead.rule;
}

guint32 dotnet_frame_size(const Memory *memory, guint64 pc, gboolean is_after_call,
			  guint32 otherwise)
{
	struct unwind_rule rule = rule_ahead(memory, pc, is_after_call);

	if (rule.kind != RULE_CFA)
		return otherwise;
	return rule.cfa_register == X86_RSP ? rule.cfa_offset : 0;
}

guint32 dotnet_plain_frame_size(const Memory *memory, guint64 return_address)
{
	struct unwind_rule rule = rule_ahead(memory, return_address, TRUE);

	return rule.kind == RULE_CFA && rule.cfa_register == X86_RSP && rule.fp_place == PLACE_SAME
		       ? rule.cfa_offset
		       : 0;
}

static gboolean read_walked(const void *walk, guint64 address, void *buffer, gsize size)
{
	return !walk_read((struct walk *)walk, buffer, size, address);
}

int dotnet_step_any(struct walk *walk)
{
	int stop = dotnet_step(walk);

	if (stop != WALK_NO_RULES)
		return stop;

	Memory memory = {read_walked, walk, NULL};
	g_auto(Snapshot) snapshot;

	snapshot_init(&snapshot, &memory);

	struct unwind_rule rule = rule_ahead(&snapshot.memory, walk->frame.pc, !walk->frame.exact);

	if (dotnet_has_frame_pointer(walk) &&
	    (rule.kind != RULE_CFA || rule.fp_place != PLACE_SAME))
		return dotnet_follow_frame_pointer(walk);
	if (rule.kind != RULE_CFA)
		return WALK_BAD_FRAME;
	return walk_emit_runtime(walk, DOTNET_STEPPED, NULL, 0) ? WALK_TOO_DEEP
								: step_cfa(walk, &rule);
}
