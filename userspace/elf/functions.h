/* The functions of a symbol table, by address. Building it takes two passes and no sort. */
#pragma once

#include "elf/symbols.h"

typedef struct Functions Functions;

/* `binary` has the segments. The table may be a debug file's, and must outlive the result. */
Functions *functions_new(const Image *binary, SymbolTable table);
void functions_free(Functions *functions);

/*
 * The linker name of the function at a file offset, or NULL. A symbol without a size covers only
 * the byte that it points at. `stretch` is narrowed to the bytes that would get the same answer.
 */
const char *functions_find(const Functions *functions, guint64 offset, Stretch *stretch);
