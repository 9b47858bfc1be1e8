#include "runtime/erlang/x86_64_frame.h"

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

/* TRUE if the path shows the size. A jump that frees nothing may be to raise an error. */
static gboolean follow(FrameSearch *search, FramePath *path)
{
	while (address_range_holds(search->body, path->pc) &&
	       g_hash_table_size(search->visited) < MAX_INSTRUCTIONS &&
	       g_hash_table_add(search->visited, GSIZE_TO_POINTER(path->pc))) {
		guint8 bytes[LONGEST_INSTRUCTION];
		X86Instruction next = x86_decode(cursor_of(
			bytes, memory_read_some(search->memory, path->pc, bytes, sizeof(bytes))));

		path->pc += next.length;
		if (next.operation == X86_SET && next.reg == X86_RSP && next.base == X86_RSP) {
			/* Only a function that has no frame makes one. */
			if (next.number < 0)
				return !path->freed;
			path->freed += next.number;
		} else if (next.operation == X86_RETURN) {
			return TRUE;
		} else if (next.operation == X86_JUMP) {
			path->pc += next.number;
			if (!address_range_holds(search->body, path->pc))
				return path->freed > 0;
		} else if (next.operation == X86_INVALID || next.operation > X86_JUMP) {
			return path->freed > 0;
		} else if (next.operation == X86_BRANCH && search->branch_count < MAX_BRANCHES) {
			search->branches[search->branch_count++] =
				(FramePath){path->pc + next.number, path->freed};
		}
	}
	return FALSE;
}

guint erlang_x86_64_frame_size(const Memory *memory, AddressRange function, guint64 pc)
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
