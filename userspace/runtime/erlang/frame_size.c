#include "runtime/erlang/frame_size.h"

#include "base/machine.h"
#include "bpf/runtime/erlang_types.h"
#include "unwind/x86_decode.h"

#define MAX_INSTRUCTIONS 1024
#define MAX_BRANCHES 64
#define LONGEST_INSTRUCTION 15
/* The function's name and its entry come first, and a jump there is a call. */
#define ENTRY_SIZE 48

typedef struct {
	guint64 pc, freed;
} FramePath;

typedef struct {
	const Memory *memory;
	AddressRange body;
	GHashTable *visited;
	FramePath branches[MAX_BRANCHES];
	guint branch_count;
} FrameSearch;

typedef enum {
	EFFECT_NONE,
	EFFECT_FREE, /* so many bytes of the stack; less than none to make a frame */
	EFFECT_BRANCH,
	EFFECT_JUMP,
	EFFECT_RETURN, /* after freeing so many bytes */
	EFFECT_LOST,
} FrameEffect;

typedef struct {
	FrameEffect effect;
	guint length;
	gint32 number; /* of a jump, its distance from the next instruction */
} FrameInstruction;

static FrameInstruction decode_x86_64(const Memory *memory, guint64 pc)
{
	guint8 bytes[LONGEST_INSTRUCTION];
	X86Instruction next =
		x86_decode(cursor_of(bytes, memory_read_some(memory, pc, bytes, sizeof(bytes))));
	FrameEffect effect = EFFECT_NONE;

	if (next.operation == X86_SET && next.reg == X86_RSP && next.base == X86_RSP)
		effect = EFFECT_FREE;
	else if (next.operation == X86_BRANCH)
		effect = EFFECT_BRANCH;
	else if (next.operation == X86_JUMP)
		effect = EFFECT_JUMP;
	else if (next.operation == X86_RETURN)
		effect = EFFECT_RETURN;
	else if (next.operation == X86_INVALID || next.operation > X86_JUMP)
		effect = EFFECT_LOST;
	return (FrameInstruction){effect, next.length, effect == EFFECT_RETURN ? 0 : next.number};
}

/* In `bits` bits of a word from bit `low` up. */
static gint32 signed_field(guint32 word, guint low, guint bits)
{
	return (gint32)(word << (32 - low - bits)) >> (32 - bits);
}

static FrameInstruction decode_arm64(const Memory *memory, guint64 pc)
{
	guint32 word = memory_peek(memory, pc, 4);
	gint32 bytes = (gint32)(word >> 10 & 0xfff);

	if ((word & 0xbfc003ff) == 0x91000294) /* add and sub x20, x20, #n */
		return (FrameInstruction){EFFECT_FREE, 4, word >> 30 & 1 ? -bytes : bytes};
	if (ERLANG_POPS_LINK(word)) /* with a variable, if it loads a pair */
		return (FrameInstruction){EFFECT_RETURN, 4, word >> 30 == 2 ? 8 : 0};
	/* ldr xN, [x20], #n and str xN, [x20, #n]!; ldp xN, xM, [x20], #n */
	if ((word & 0xffe00fe0) == 0xf8400680 || (word & 0xffe00fe0) == 0xf8000e80)
		return (FrameInstruction){EFFECT_FREE, 4, signed_field(word, 12, 9)};
	if ((word & 0xffc003e0) == 0xa8c00280)
		return (FrameInstruction){EFFECT_FREE, 4, signed_field(word, 15, 7) * 8};
	if (word >> 26 == 5)
		return (FrameInstruction){EFFECT_JUMP, 4, signed_field(word, 0, 26) * 4 - 4};
	if (word >> 24 == 0x54 || (word & 0x7c000000) == 0x34000000) /* b.cond, cbz and tbz */
		return (FrameInstruction){EFFECT_BRANCH, 4,
					  signed_field(word, 5, word & 1 << 25 ? 14 : 19) * 4 - 4};
	/* No code; br and ret */
	return (FrameInstruction){
		word >> 16 == 0 || (word & 0xffbffc1f) == 0xd61f0000 ? EFFECT_LOST : EFFECT_NONE, 4,
		0};
}

/* TRUE if the path shows the size. A jump that frees nothing may be to raise an error. */
static gboolean follow(FrameSearch *search, FramePath *path)
{
	while (address_range_holds(search->body, path->pc) &&
	       g_hash_table_size(search->visited) < MAX_INSTRUCTIONS &&
	       g_hash_table_add(search->visited, GSIZE_TO_POINTER(path->pc))) {
		FrameInstruction next = HOST_MACHINE == EM_X86_64
						? decode_x86_64(search->memory, path->pc)
						: decode_arm64(search->memory, path->pc);

		path->pc += next.length + (next.effect == EFFECT_JUMP ? next.number : 0LL);
		/* Only a function that has no frame makes one. */
		if (next.effect == EFFECT_FREE && next.number < 0)
			return !path->freed;
		if (next.effect == EFFECT_FREE || next.effect == EFFECT_RETURN)
			path->freed += next.number;
		if (next.effect == EFFECT_RETURN)
			return TRUE;
		if (next.effect == EFFECT_LOST || !address_range_holds(search->body, path->pc))
			return path->freed > 0;
		if (next.effect == EFFECT_BRANCH && search->branch_count < MAX_BRANCHES)
			search->branches[search->branch_count++] =
				(FramePath){path->pc + next.number, path->freed};
	}
	return FALSE;
}

guint erlang_read_frame_size(const Memory *memory, AddressRange function, guint64 pc)
{
	g_autoptr(GHashTable) visited = g_hash_table_new(NULL, NULL);
	guint64 entry = MIN(ENTRY_SIZE, function.size);
	FrameSearch search = {
		memory, {function.start + entry, function.size - entry}, visited, {{pc, 0}}, 1};

	while (search.branch_count) {
		FramePath path = search.branches[--search.branch_count];

		if (follow(&search, &path))
			return MIN(path.freed / 8, G_MAXUINT16);
	}
	return 0;
}
