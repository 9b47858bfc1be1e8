#include "runtime/hotspot/x86_64_flow.h"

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

/* A poll tests eax against memory. */
static gboolean is_poll(const FlowSearch *search, const JvmMark *mark)
{
	guint64 code = memory_peek(search->memory, mark->address, 3);

	if ((code & 0xf0) == 0x40)
		code >>= 8;
	return (code & 0xff) == 0x85 && (code >> 8 & 0xff) < 0x80 && !(code >> 8 & 0x38);
}

/* The mark that ends the path, or NULL. Compilers put unlikely code behind taken branches. */
static const JvmMark *follow(FlowSearch *search, GHashTable *visited, guint64 pc, guint64 start)
{
	for (;;) {
		const JvmMark *mark = pc == start ? NULL : jvm_marks_at(search->marks, pc);
		guint8 bytes[LONGEST_INSTRUCTION];

		search->is_goal_reached |= pc == search->goal;
		if (mark)
			return mark;
		if (pc < search->nmethod->code || pc >= search->nmethod->code_end ||
		    g_hash_table_size(visited) == MAX_INSTRUCTIONS ||
		    !g_hash_table_add(visited, GSIZE_TO_POINTER(pc)))
			return NULL;

		X86Instruction instruction = x86_decode(cursor_of(
			bytes, memory_read_some(search->memory, pc, bytes, sizeof(bytes))));

		pc += instruction.length;
		if (instruction.operation == X86_JUMP)
			pc += instruction.number;
		else if (instruction.operation == X86_INVALID || instruction.operation > X86_JUMP)
			return NULL;
		else if (instruction.operation == X86_BRANCH && search->branch_count < MAX_BRANCHES)
			search->branches[search->branch_count++] = pc + instruction.number;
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

JvmFlow jvm_x86_64_flow(const Memory *memory, const JvmNmethod *nmethod, const GArray *marks,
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
