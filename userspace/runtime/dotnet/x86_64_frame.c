#include "runtime/dotnet/x86_64_frame.h"

#include "bpf/runtime/dotnet.h"
#include "runtime/snapshot.h"
#include "unwind/x86_ahead.h"
#include "unwind/x86_decode.h"

#define MAX_INSTRUCTION 16
#define LEA_BYTES 7
#define ADD_BYTES 3
#define JUMP_BYTES 5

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

/* Precompiled code binds a call by "push $SECTION; push MODULE(%rip); jmp *HELPER(%rip)". */
static gboolean is_import_thunk(const Memory *memory, guint64 address)
{
	return (memory_peek(memory, address, 4) & 0xffff00ff) == 0x35ff006a &&
	       memory_peek(memory, address + 8, 2) == 0x25ff;
}

/* Of a "lea DISTANCE(%rip),%REG" at `address`, or 0. */
static guint64 lea_target(const Memory *memory, guint64 address)
{
	guint64 bytes = memory_peek(memory, address, LEA_BYTES);

	return (bytes & 0xc7fffb) == 0x058d48 ? address + LEA_BYTES + (gint32)(bytes >> 24) : 0;
}

/*
 * The first case of the switch whose jump is at `address`, or 0. Before that jump come a lea of the
 * table, a load of 3 to 5 bytes, a lea of the base that its entries count from, and an add.
 */
static guint64 first_case(const Memory *memory, guint64 address)
{
	guint64 load_end = address - ADD_BYTES - LEA_BYTES, base = lea_target(memory, load_end);

	if (!base || (memory_peek(memory, address - ADD_BYTES, ADD_BYTES) & 0xc0fffa) != 0xc00348)
		return 0;
	for (guint length = 3; length <= 5; length++) {
		guint64 table = lea_target(memory, load_end - length - LEA_BYTES);
		gint32 entry;

		if (table && memory_read(memory, table, &entry, sizeof(entry)))
			return base + entry;
	}
	return 0;
}

/* A tail call leaves the stack as a return finds it, and a switch as any of its cases does. */
static Cursor fetch(void *context, guint64 address)
{
	CodeFetch *state = context;
	Cursor code = cursor_of(state->bytes, memory_read_some(state->memory, address, state->bytes,
							       MAX_INSTRUCTION));
	X86Instruction instruction = x86_decode(code);

	if (instruction.operation == X86_POP)
		state->after_pop = address + instruction.length;
	if (is_tail_call(code, address == state->after_pop) ||
	    (instruction.operation == X86_PUSH && is_import_thunk(state->memory, address)))
		return cursor_of("\xc3", 1);

	guint64 target =
		instruction.operation == X86_JUMP_COMPUTED ? first_case(state->memory, address) : 0;
	gint32 distance = (gint32)(target - address - JUMP_BYTES);

	if (!target)
		return code;
	state->bytes[0] = 0xe9;
	memcpy(state->bytes + 1, &distance, sizeof(distance));
	return cursor_of(state->bytes, JUMP_BYTES);
}

static struct unwind_rule rule_ahead(const Memory *memory, guint64 pc, gboolean is_after_call)
{
	X86Ahead ahead = x86_read_ahead(pc, is_after_call, fetch, &(CodeFetch){.memory = memory});

	/*
	 * The JIT does not align the stack to call the write barrier. It puts a trap after a
	 * method's last call, so no path runs on into another.
	 */
	return ahead.exit || ahead.rule.kind == RULE_NONE ? ahead.unaligned : ahead.rule;
}

guint32 dotnet_frame_size(const Memory *memory, guint64 pc, gboolean is_after_call,
			  guint32 otherwise)
{
	/* What such a thunk has pushed stays for its helper. */
	if (is_import_thunk(memory, pc - 2))
		return 16;
	if (is_import_thunk(memory, pc - 8))
		return 24;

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
