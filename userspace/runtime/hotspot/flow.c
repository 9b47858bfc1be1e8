#include "runtime/hotspot/flow.h"

#include "base/machine.h"
#include "bpf/runtime/hotspot_aarch64_words.h"
#include "unwind/x86_decode.h"

#define MAX_INSTRUCTIONS 2048
#define MAX_BRANCHES 64
#define MAX_POLLS 4
#define LONGEST_INSTRUCTION 15

typedef struct {
	const Memory *memory;
	const JvmNmethod *nmethod;
	const GArray *marks;
	guint64 goal; /* an instruction to look out for */
	gboolean is_goal_reached;
	const JvmMark *first, *polls[MAX_POLLS];
	guint poll_count, branch_count;
	guint64 branches[MAX_BRANCHES]; /* targets yet to be followed */
} FlowSearch;

/* Where an instruction leads: 0 for nowhere that can be followed. */
typedef struct {
	guint64 next, branch;
} Successors;

static Successors x86_64_successors(const Memory *memory, guint64 pc)
{
	guint8 bytes[LONGEST_INSTRUCTION];
	X86Instruction instruction =
		x86_decode(cursor_of(bytes, memory_read_some(memory, pc, bytes, sizeof(bytes))));
	guint64 next = pc + instruction.length, target = next + instruction.number;

	if (instruction.operation == X86_JUMP)
		return (Successors){target, 0};
	if (instruction.operation == X86_INVALID || instruction.operation > X86_JUMP)
		return (Successors){0};
	return (Successors){next, instruction.operation == X86_BRANCH ? target : 0};
}

static Successors aarch64_successors(const Memory *memory, guint64 pc)
{
	guint32 word = memory_peek(memory, pc, 4);

	if (a64_is_jump(word))
		return (Successors){pc + a64_distance(word), 0};
	if (a64_is_trap(word) || a64_is_return(word) || a64_is_computed_jump(word))
		return (Successors){0};
	return (Successors){pc + 4, a64_is_branch(word) ? pc + a64_distance(word) : 0};
}

/* A poll tests eax against memory, or loads from it into the zero register. */
static gboolean is_poll(const FlowSearch *search, const JvmMark *mark)
{
	guint64 code = memory_peek(search->memory, mark->address, 4);

	if (HOST_MACHINE == EM_AARCH64)
		return (code & ~A64_BASE_BITS) == A64_POLL;
	if ((code & 0xf0) == 0x40)
		code >>= 8;
	return (code & 0xff) == 0x85 && (code >> 8 & 0xff) < 0x80 && !(code >> 8 & 0x38);
}

/* The mark that ends the path, or NULL. Compilers put unlikely code behind taken branches. */
static const JvmMark *follow(FlowSearch *search, GHashTable *visited, guint64 pc, guint64 start)
{
	for (;;) {
		const JvmMark *mark = pc == start ? NULL : jvm_marks_at(search->marks, pc);

		search->is_goal_reached |= pc == search->goal;
		if (mark)
			return mark;
		if (pc < search->nmethod->code || pc >= search->nmethod->code_end ||
		    g_hash_table_size(visited) == MAX_INSTRUCTIONS ||
		    !g_hash_table_add(visited, GSIZE_TO_POINTER(pc)))
			return NULL;

		Successors successors = HOST_MACHINE == EM_AARCH64
						? aarch64_successors(search->memory, pc)
						: x86_64_successors(search->memory, pc);

		if (!successors.next)
			return NULL;
		if (successors.branch && search->branch_count < MAX_BRANCHES)
			search->branches[search->branch_count++] = successors.branch;
		pc = successors.next;
	}
}

/* Follows every path from `start` as far as its first mark. */
static void explore(FlowSearch *search, guint64 start)
{
	g_autoptr(GHashTable) visited = g_hash_table_new(NULL, NULL);
	const JvmMark *mark = search->first = follow(search, visited, start, start);

	while (!search->is_goal_reached) {
		if (mark && search->poll_count < MAX_POLLS && is_poll(search, mark))
			search->polls[search->poll_count++] = mark;
		if (!search->branch_count)
			return;
		mark = follow(search, visited, search->branches[--search->branch_count], start);
	}
}

JvmFlow jvm_flow(const Memory *memory, const JvmNmethod *nmethod, const GArray *marks,
		 guint64 address)
{
	FlowSearch onward = {.memory = memory, .nmethod = nmethod, .marks = marks};

	explore(&onward, address);
	for (guint i = 0; i < onward.poll_count; i++) {
		FlowSearch back = {
			.memory = memory, .nmethod = nmethod, .marks = marks, .goal = address};

		explore(&back, onward.polls[i]->address);
		if (back.is_goal_reached)
			return (JvmFlow){onward.first, onward.polls[i]};
	}
	return (JvmFlow){onward.first, NULL};
}
