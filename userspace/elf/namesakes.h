/*
 * Keeps apart the functions of a symbol table that would have one name. A spelling depends on the
 * table alone, never on what has been sampled, so it is the same in every run.
 */
#pragma once

#include "elf/symbols.h"

typedef struct SymbolNamesakes SymbolNamesakes;

/* Reads nothing until a name needs it. The table must outlive the result. */
SymbolNamesakes *namesakes_new(SymbolTable table);
void namesakes_free(SymbolNamesakes *namesakes);

/*
 * A function's demangled name. An overload gets its parameters, as `encode(int)`, and a static
 * function its file, as `helper@parser.c`. Those that are still alike are numbered: `helper#2`.
 */
char *namesakes_spell(SymbolNamesakes *namesakes, guint32 symbol);
