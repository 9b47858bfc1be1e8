/* A symbol table, read in place, and searches in it by name. */
#pragma once

#include "elf/image.h"

typedef struct {
	Cursor entries, strings;
	gsize length;
	gboolean wide; /* of a 64-bit file */
} SymbolTable;

/* `type` is SHT_SYMTAB or SHT_DYNSYM. The table is empty if there is none, or no image. */
SymbolTable symbol_table_of(const Image *image, guint32 type);
/* All zeros if there is no such symbol. */
GElf_Sym symbol_table_at(const SymbolTable *table, gsize index);
const char *symbol_table_name(const SymbolTable *table, const GElf_Sym *symbol);

/* A defined symbol of .dynsym, found through its hash table. */
gboolean symbols_find_export(const Image *image, const char *name, GElf_Sym *symbol);
/* Fills in the GElf_Sym that `wanted` holds for each name, if it is defined, in one pass. */
void symbols_find_all(const SymbolTable *table, GHashTable *wanted);
