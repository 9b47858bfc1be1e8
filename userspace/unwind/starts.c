#include "unwind/starts.h"

#include "elf/symbols.h"

static gboolean is_function(const SymbolTable *table, const GElf_Sym *symbol)
{
	int type = GELF_ST_TYPE(symbol->st_info);

	if (symbol->st_shndx == SHN_UNDEF)
		return FALSE;
	/* Assembly often leaves out the type, but an exported label is there to be called. */
	if (GELF_ST_BIND(symbol->st_info) != STB_LOCAL)
		return type == STT_FUNC || type == STT_NOTYPE;
	/* The cold part of a function is jumped to, with the frame already built. */
	return type == STT_FUNC && !strstr(symbol_table_name(table, symbol), ".cold");
}

static void add_starts(GHashTable *starts, SymbolTable table)
{
	for (gsize i = 0; i < table.length; i++) {
		GElf_Sym symbol = symbol_table_at(&table, i);

		if (is_function(&table, &symbol))
			g_hash_table_add(starts, GSIZE_TO_POINTER(symbol.st_value));
	}
}

GHashTable *starts_read(const Image *image)
{
	GHashTable *starts = g_hash_table_new(NULL, NULL);

	add_starts(starts, symbol_table_of(image, SHT_SYMTAB));
	add_starts(starts, symbol_table_of(image, SHT_DYNSYM));
	return starts;
}
