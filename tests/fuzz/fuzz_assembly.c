/*
 * A .NET assembly or a bundle of them, with its precompiled code and its PDB. An input is a
 * MethodQuestion, the place in the rest where the PDB starts, and the file.
 */
#include "assembly/assemblies.h"

static void ask(Assemblies *assemblies, MethodQuestion question, GBytes *pdb)
{
	g_auto(MethodAnswer) answer = assemblies_answer(assemblies, &question);

	if (answer.wanted_pdb) {
		g_assert_null(strchr(answer.wanted_pdb, '/'));
		assemblies_offer_pdb(assemblies, pdb);
	}
	g_assert_true(!answer.name || (*answer.name && g_utf8_validate(answer.name, -1, NULL)));
	g_assert_true(!answer.lines.file || g_utf8_validate(answer.lines.file, -1, NULL));
}

int LLVMFuzzerTestOneInput(const guint8 *data, size_t size)
{
	Cursor input = cursor_of(data, size);
	MethodQuestion question = {.offset = cursor_u32(&input)};

	question.method = cursor_u32(&input);
	question.type = cursor_u32(&input);
	question.il_offset = cursor_u32(&input);

	guint32 pdb_start = cursor_u32(&input);
	Cursor file = cursor_slice(&input, cursor_left(&input)), rest = file;

	cursor_seek(&rest, pdb_start);

	g_autoptr(GBytes) pdb = g_bytes_new(rest.at, cursor_left(&rest));
	g_autoptr(Assemblies) assemblies = assemblies_new(file);

	for (guint i = 0; i < 4; i++) {
		ask(assemblies, (MethodQuestion){.offset = question.offset + 16ULL * i}, pdb);
		ask(assemblies, question, pdb);
		question.method++;
	}
	return 0;
}
