#include "runtime/erlang/terms.h"

#define ATOM_SHIFT 6
#define ATOMS_PER_SEGMENT 1024
#define MAX_ATOM_SIZE 1020
#define MAX_STRING_SIZE 4096
#define NIL 0x3b
#define TAG_LIST 1
#define SMALL_SHIFT 4
#define TAG_SMALL 0xf
#define SUB_BINARY_HEADER 0x124
#define POINTER(term) ((term) & ~7ULL)

typedef struct {
	guint64 links[2];
	guint32 index, padding;
	guint16 size, other[3];
	guint64 name;
} AtomRecord;

/* A short binary has its bytes inside it, and a long one points to them. */
static guint64 bytes_of_binary(const Memory *memory, guint64 term)
{
	guint64 words[2];

	if (!memory_read(memory, POINTER(term), words, sizeof(words)))
		return 0;
	return words[0] == SUB_BINARY_HEADER ? words[1] & ~3ULL : POINTER(term) + sizeof(words);
}

char *erlang_read_atom(const Memory *memory, const ErlangAtoms *atoms, guint64 term)
{
	guint64 index = term >> ATOM_SHIFT;
	guint64 segments =
		memory_peek(memory, atoms->table + offsetof(ErlangAtomTable, segments), 8);
	guint64 segment = memory_peek(memory, segments + index / ATOMS_PER_SEGMENT * 8, 8);
	char text[MAX_ATOM_SIZE];
	AtomRecord atom;

	if (term != ERLANG_ATOM(index) ||
	    !memory_read(memory, memory_peek(memory, segment + index % ATOMS_PER_SEGMENT * 8, 8),
			 &atom, sizeof(atom)) ||
	    atom.index != index || atom.size > sizeof(text))
		return NULL;

	guint64 bytes = atoms->are_binaries ? bytes_of_binary(memory, atom.name) : atom.name;

	return !atom.size || memory_read(memory, bytes, text, atom.size)
		       ? g_utf8_make_valid(text, atom.size)
		       : NULL;
}

char *erlang_read_string(const Memory *memory, guint64 list)
{
	g_autoptr(GString) text = g_string_new("");

	for (guint64 cell[2]; list != NIL; list = cell[1]) {
		if (list % 4 != TAG_LIST || text->len > MAX_STRING_SIZE ||
		    !memory_read(memory, POINTER(list), cell, sizeof(cell)) ||
		    (cell[0] & TAG_SMALL) != TAG_SMALL || cell[0] > G_MAXUINT32 ||
		    !g_unichar_validate(cell[0] >> SMALL_SHIFT))
			return NULL;
		g_string_append_unichar(text, cell[0] >> SMALL_SHIFT);
	}
	return g_strdup(text->str);
}
